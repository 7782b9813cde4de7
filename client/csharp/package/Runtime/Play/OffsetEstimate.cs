using System;
using static Rally.Base.Durations;

namespace Rally.Play
{
    /// <summary>Follows the noisy offset between the local clock and the match's ticks.</summary>
    internal sealed class OffsetEstimate
    {
        private const int MeanMemory = 16, SpreadMemory = 32;
        // How far off, beyond four spreads, a sample is taken for a stall rather than jitter.
        private const long OutlierDistance = 40 * Millisecond;
        // So many outliers in a row, agreeing with each other, show a real change.
        private const int ShiftAfter = 4;

        private int _samples, _outliers;
        // The last samples were outliers that lie about _outlier. Before them, the spread was _spreadBefore.
        private long _outlier, _spreadBefore;

        public long Mean { get; private set; }

        /// <summary>The mean distance of a sample from the mean.</summary>
        public long Spread { get; private set; }

        public bool IsEmpty => _samples == 0;

        public void Add(long sample)
        {
            if (IsEmpty)
            {
                (Mean, _samples) = (sample, 1);
                return;
            }
            long limit = 4 * Spread + OutlierDistance, off = sample - Mean;
            if (Abs(off) <= limit)
            {
                _outliers = 0;
            }
            else
            {
                if (_outliers == 0 || Abs(sample - _outlier) > limit / 2) (_outlier, _outliers, _spreadBefore) = (sample, 0, Spread);
                if (++_outliers >= ShiftAfter)
                {
                    (Mean, Spread, _outliers) = (sample, _spreadBefore, 0);
                    return;
                }
                off = off < 0 ? -limit : limit;
            }
            _samples = Math.Min(_samples + 1, SpreadMemory);
            Mean += off / Math.Min(_samples, MeanMemory);
            Spread += (Abs(off) - Spread) / _samples;
        }
    }
}
