using System;
using Rally.Base;
using static Rally.Base.Durations;

namespace Rally.Reliable
{
    /// <summary>Averages a link's delay, jitter and loss over the last three seconds.</summary>
    internal sealed class QualityMeter
    {
        private const long Interval = 100 * Millisecond;
        private const int Samples = 30;
        // This keeps one loss among a new or idle link's few packets from reading as a high rate.
        private const int MinPackets = 30;

        private readonly Ring<(long RoundTrip, long Jitter, long Acked, long Lost)> _samples = new Ring<(long, long, long, long)>();
        private long _due, _acked, _lost;

        /// <summary>Takes a sample, if one is due.</summary>
        public void Update(SentPackets link, long now)
        {
            if (now < _due || link.AckedCount == 0) return;
            // Keep to the schedule, unless a whole sample has been missed.
            _due = _due + Interval > now ? _due + Interval : now + Interval;
            if (_samples.Count == Samples) _samples.Pop();
            _samples.Push((link.RoundTrip.Smoothed, link.RoundTrip.Jitter, link.AckedCount - _acked, link.LostCount - _lost));
            (_acked, _lost) = (link.AckedCount, link.LostCount);
        }

        public LinkQuality Read(LinkLevel level)
        {
            long roundTrip = 0, jitter = 0, acked = 0, lost = 0, count = Math.Max(_samples.Count, 1);
            for (int i = 0; i < _samples.Count; i++)
            {
                roundTrip += _samples[i].RoundTrip;
                jitter += _samples[i].Jitter;
                acked += _samples[i].Acked;
                lost += _samples[i].Lost;
            }
            return new LinkQuality(level, ToSpan(roundTrip / count), ToSpan(jitter / count), (double)lost / Math.Max(acked + lost, MinPackets));
        }
    }
}
