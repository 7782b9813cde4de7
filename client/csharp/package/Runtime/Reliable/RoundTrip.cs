using System;
using static Rally.Base.Durations;

namespace Rally.Reliable
{
    /// <summary>Estimates the round-trip time as RFC 6298 does, and jitter as RFC 3550 does.</summary>
    internal sealed class RoundTrip
    {
        private const long MinTimeout = 200 * Millisecond;
        private const long MaxTimeout = 2 * Second;

        private long _variation;
        private bool _sampled;

        /// <summary>It is 0 before the first sample.</summary>
        public long Smoothed { get; private set; }

        public long Latest { get; private set; }

        public long Jitter { get; private set; }

        /// <summary>How much later than a packet its successor must have left before a gap means loss.</summary>
        public long Reordering => Math.Max(Math.Max(Smoothed / 8, 2 * Jitter), 2 * Millisecond);

        public void Add(long sample)
        {
            if (_sampled)
            {
                _variation += (Abs(Smoothed - sample) - _variation) / 4;
                Smoothed += (sample - Smoothed) / 8;
                Jitter += (Abs(Latest - sample) - Jitter) / 16;
            }
            else
            {
                (Smoothed, _variation, _sampled) = (sample, sample / 2, true);
            }
            Latest = sample;
        }

        /// <summary>The RTO, doubled for each earlier time-out.</summary>
        public long Timeout(int earlier = 0) =>
            Math.Min(Math.Clamp(Smoothed + 4 * _variation, MinTimeout, MaxTimeout) << Math.Min(earlier, 16), MaxTimeout);
    }
}
