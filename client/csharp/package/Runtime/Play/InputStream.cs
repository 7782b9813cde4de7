using System;
using Rally.Base;
using Rally.Reliable;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Play
{
    /// <summary>Turns what the player holds down into one input a tick, each just early enough to make its tick on the server.</summary>
    internal sealed class InputStream
    {
        /// <summary>A packet repeats the newest inputs: the least on a clean link, and up to the most under loss.</summary>
        public const int MinPerPacket = 4, MaxPerPacket = 8;

        // The share of inputs that loss may make late.
        private const double MissTarget = 0.002;
        // Until a link has settled so many packets, its loss is unknown, and taken to need so many ticks.
        private const int WarmUpPackets = 150, WarmUpTicks = 2;

        private readonly ByteBuffer _held = new ByteBuffer();
        // The tick that was on screen when _held was set, or 0.
        private ulong _viewTick;
        private InputClock? _clock;
        private bool _compact;
        // These are from the newest report on this link.
        private ulong _reportedTick, _reportedMisses;

        public InputHistory History { get; } = new InputHistory();

        /// <summary>The match has ended.</summary>
        public bool Stopped { get; set; }

        public bool Asleep { get; set; }

        public long Sent { get; private set; }

        public long Missed { get; private set; }

        public bool IsRunning => _held.Length > 0 && _clock?.IsSet == true && !Stopped && !Asleep;

        public long Deadline => IsRunning ? _clock!.Deadline : Never;

        /// <summary>Forgets all that rested on the old owner's clock.</summary>
        public void NewEpoch(Timeline timeline)
        {
            _clock = new InputClock(timeline);
            History.Clear();
        }

        public void NewLink(bool compact) => (_reportedTick, _reportedMisses, _compact) = (0, 0, compact);

        public void Hold(ReadOnlySpan<byte> data, ulong viewTick)
        {
            _held.Set(data);
            _viewTick = viewTick;
        }

        /// <summary>Makes the inputs that are due, and gives those for a packet. Between links, they serve only prediction.</summary>
        public Inputs? Advance(SentPackets? link, uint round, long now)
        {
            if (now < Deadline) return null;
            (ulong from, ulong to) = _clock!.Advance(now);
            // After a short stall of the client's own, the ticks that it skipped may still be in time.
            if (to - from >= MaxPerPacket) from = to;
            for (ulong tick = from; tick <= to; tick++)
            {
                byte viewLag = _viewTick != 0 && _viewTick < tick ? (byte)Math.Min(tick - _viewTick, byte.MaxValue) : (byte)0;
                History.Add(tick, _held.Span, _clock.Origin, viewLag);
            }
            _clock.Slew();

            if (link == null) return null;
            Sent += (long)(to - from + 1);
            return History.Newest(Math.Min(MinPerPacket + link.Loss.Copies - 1, MaxPerPacket), round, _compact);
        }

        /// <summary>Steers the clock by the server's word on how early inputs arrive.</summary>
        public void ApplyReport(InputReport report, SentPackets link, long now)
        {
            if (report.Tick <= _reportedTick) return;
            _reportedTick = report.Tick;
            if (report.MissedInputs > _reportedMisses)
            {
                Missed += (long)(report.MissedInputs - _reportedMisses);
                _reportedMisses = report.MissedInputs;
                if (report.EarlyUs >= 0) _clock!.MissedUnseen();
            }
            _clock!.Measure(report, History.OriginOf(report.NewestInput), link.RoundTrip.Smoothed, now);
            // Without inputs there is nothing to keep smooth.
            _clock.Steer(RepairTicks(link), smooth: IsRunning, now);
        }

        /// <summary>How many later packets must also be in time for a lost input to be made good.</summary>
        private static int RepairTicks(SentPackets link)
        {
            // Copies knows about bursts, but aims at a tenth of the misses that an input can bear.
            int ticks = Math.Max(link.Loss.Copies - 2, link.AckedCount + link.LostCount < WarmUpPackets ? WarmUpTicks : 0), needed = 0;
            for (double missed = link.Loss.Rate; missed > MissTarget && needed < MaxPerPacket - 1; missed *= link.Loss.Rate) needed++;
            return Math.Max(ticks, needed);
        }
    }
}
