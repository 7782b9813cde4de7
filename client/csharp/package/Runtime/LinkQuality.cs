using System;

namespace Rally
{
    /// <summary>The server's grade for a link.</summary>
    public enum LinkLevel
    {
        /// <summary>Every snapshot is sent.</summary>
        Good,
        /// <summary>Two in three are. Cut effects.</summary>
        Fair,
        /// <summary>Half are.</summary>
        Poor,
        /// <summary>A third are. Warn the player.</summary>
        Bad,
    }

    /// <summary>The link over the last three seconds.</summary>
    public readonly struct LinkQuality
    {
        internal LinkQuality(LinkLevel level, TimeSpan roundTrip, TimeSpan jitter, double loss) => (Level, RoundTrip, Jitter, Loss) = (level, roundTrip, jitter, loss);

        /// <summary>The server's grade.</summary>
        public LinkLevel Level { get; }

        /// <summary>The time there and back.</summary>
        public TimeSpan RoundTrip { get; }

        /// <summary>The mean difference between one round trip and the next.</summary>
        public TimeSpan Jitter { get; }

        /// <summary>The share of packets lost, from 0 to 1.</summary>
        public double Loss { get; }
    }
}
