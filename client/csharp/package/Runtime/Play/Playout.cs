using System;
using static Rally.Base.Durations;

namespace Rally.Play
{
    /// <summary>Says which tick to show: the one that was due a short delay ago. It lasts for one epoch.</summary>
    internal sealed class Playout
    {
        // While its delay changes, the view runs at most a tenth faster or slower than time, unless it is off by a Step.
        private const long Slew = 10, Step = 250 * Millisecond;
        private const long MaxJitterDelay = 200 * Millisecond;

        private readonly Timeline _timeline;
        // The time between snapshots on a good link.
        private readonly long _interval;
        private readonly OffsetEstimate _arrival = new OffsetEstimate();
        // _delay was right at _movedAt, and moves towards _wanted.
        private long _delay, _wanted, _movedAt;

        public Playout(Timeline timeline, uint snapshotRate) => (_timeline, _interval) = (timeline, Second / Math.Max(snapshotRate, 1));

        public void Arrived(ulong tick, LinkLevel level, long now)
        {
            bool first = _arrival.IsEmpty;
            Move(now);
            _arrival.Add(now - _timeline.TimeOf(tick));
            _wanted = _arrival.Mean + (level == LinkLevel.Good ? 1 : 3) * _interval + Math.Min(3 * _arrival.Spread, MaxJitterDelay);
            if (first || Abs(_wanted - _delay) > Step) _delay = _wanted;
        }

        /// <summary>The tick to show now, given the newest that has arrived.</summary>
        public double ViewTick(ulong newest, LinkLevel level, long now)
        {
            if (_arrival.IsEmpty) return newest;
            Move(now);
            // From Poor down, a buffer to match would be too long, so guessing takes over.
            long extrapolation = (level >= LinkLevel.Poor ? 250 : 100) * Millisecond;
            return ToSeconds(Math.Min(now - _delay, _timeline.TimeOf(newest) + extrapolation)) * _timeline.Rate;
        }

        private void Move(long now)
        {
            long step = Math.Max(now - _movedAt, 0) / Slew;
            _delay += Math.Clamp(_wanted - _delay, -step, step);
            _movedAt = now;
        }
    }
}
