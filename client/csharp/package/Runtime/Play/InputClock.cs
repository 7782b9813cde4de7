using System;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Play
{
    /// <summary>Says when to send the input for each tick: at Origin, plus the tick's time. It lasts for one epoch.</summary>
    internal sealed class InputClock
    {
        // This covers the timers of both ends.
        private const long BaseLead = 3 * Millisecond;
        // The server takes inputs for 12 ticks ahead.
        private const int MaxLeadTicks = 10;
        // Each tick, the clock gains up to a fifth of one or gives back a 25th. Being late loses inputs, and being early only a little time.
        private const int FastSlew = 5, SlowSlew = 25;
        // The clock steps when it is off by this many ticks.
        private const int StepLate = 3, StepEarly = 8;
        // Each report of misses that the timed inputs do not explain adds a step to the lead. It wears off so slowly
        // that such misses settle at one in 8 s.
        private const long CautionStep = 4 * Millisecond, MaxCaution = 20 * Millisecond, CautionFades = 2000;
        // How long the clock waits for word of its inputs before it steers without.
        private const long MeasureTimeout = 500 * Millisecond;

        private readonly Timeline _timeline;
        // The origin with which inputs would arrive just as their tick runs.
        private readonly OffsetEstimate _cutoff = new OffsetEstimate();
        private long _wanted, _measuredAt;
        // Lead for delays that _cutoff cannot see. Reports come with snapshots, so they never time an input that is
        // always held up between two.
        private long _caution;
        // The newest tick that has had its input, and the newest whose input a report has timed.
        private ulong _last, _measured;

        public InputClock(Timeline timeline) => _timeline = timeline;

        /// <summary>Origin means nothing before.</summary>
        public bool IsSet { get; private set; }

        public long Origin { get; private set; }

        /// <summary>When the next tick's input is due.</summary>
        public long Deadline => Origin + _timeline.TimeOf(_last + 1);

        /// <summary>Gives the ticks that have come since the last call. Call it only from the deadline on.</summary>
        public (ulong From, ulong To) Advance(long now)
        {
            ulong from = _last + 1;
            _last = Math.Max(_timeline.TickAt(now - Origin), from);
            return (from, _last);
        }

        public void Slew()
        {
            Origin += Math.Clamp(_wanted - Origin, -_timeline.Period / FastSlew, _timeline.Period / SlowSlew);
            _caution = Math.Max(_caution - _timeline.Period / CautionFades, 0);
        }

        public void MissedUnseen() => _caution = Math.Min(_caution + CautionStep, MaxCaution);

        /// <summary>Takes a report, with the origin at which the input that it times was sent, if that is still known.</summary>
        public void Measure(InputReport report, long? sentWith, long roundTrip, long now)
        {
            // Such a sample does not depend on any steering since, so the loop cannot oscillate.
            if (sentWith != null && report.NewestInput != _measured)
            {
                _cutoff.Add(sentWith.Value + report.EarlyUs * Microsecond);
                (_measured, _measuredAt) = (report.NewestInput, now);
            }
            else if (_measured == 0 || now - _measuredAt > MeasureTimeout + roundTrip)
            {
                _cutoff.Add(now - roundTrip - _timeline.TimeOf(report.Tick));
            }
        }

        /// <summary>Aims at the smallest lead that covers the jitter, and some ticks for loss. Unless smooth, it steps there at once.</summary>
        public void Steer(int repairTicks, bool smooth, long now)
        {
            long period = _timeline.Period;
            _wanted = _cutoff.Mean - Math.Min(BaseLead + 4 * _cutoff.Spread + Math.Max(repairTicks * period, _caution), MaxLeadTicks * period);
            if (!smooth || Origin - _wanted < -StepEarly * period) (Origin, IsSet, _last) = (_wanted, true, _timeline.TickAt(now - _wanted));
            else if (Origin - _wanted > StepLate * period) Origin = _wanted;
        }
    }
}
