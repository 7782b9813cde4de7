using System;

namespace Rally
{
    /// <summary>A tick's random numbers: those of Go's math/rand/v2, with its PCG.</summary>
    public sealed class TickRandom
    {
        private const ulong MultiplierHigh = 0x2360ED051FC65DA4, MultiplierLow = 0x4385DF649FCCF645;
        private const ulong IncrementHigh = 0x5851F42D4C957F2D, IncrementLow = 0x14057B7EF767814F;

        private ulong _high, _low;

        internal TickRandom()
        {
        }

        /// <summary>As Uint64 in Go.</summary>
        public ulong NextUInt64()
        {
            unchecked
            {
                _high = HighOfProduct(_low, MultiplierLow) + _high * MultiplierLow + _low * MultiplierHigh + IncrementHigh;
                _low = _low * MultiplierLow + IncrementLow;
                if (_low < IncrementLow) _high++;
                ulong mixed = (_high ^ (_high >> 32)) * 0xDA942042E4DD58B5;
                return (mixed ^ (mixed >> 48)) * (_low | 1);
            }
        }

        /// <summary>A number from 0 up to a bound, as IntN and Int32N in Go.</summary>
        public int Next(int bound) => (int)Next((long)bound);

        /// <summary>A number from 0 up to a bound, as Int64N in Go.</summary>
        public long Next(long bound)
        {
            ulong n = bound > 0 ? (ulong)bound : throw new ArgumentOutOfRangeException(nameof(bound), "It must be above 0.");
            if ((n & (n - 1)) == 0) return (long)(NextUInt64() & (n - 1));
            ulong drawn = NextUInt64();
            while (drawn * n < (0 - n) % n) drawn = NextUInt64();
            return (long)HighOfProduct(drawn, n);
        }

        /// <summary>A number from 0 up to 1, as Float64 in Go.</summary>
        public double NextDouble() => (double)(NextUInt64() << 11 >> 11) / (1L << 53);

        internal void Reset(ulong seed, ulong tick) => (_high, _low) = (seed, tick * 0x9E3779B97F4A7C15);

        private static ulong HighOfProduct(ulong a, ulong b)
        {
            ulong aLow = (uint)a, aHigh = a >> 32, bLow = (uint)b, bHigh = b >> 32;
            ulong middle = aHigh * bLow + (aLow * bLow >> 32);
            return aHigh * bHigh + (middle >> 32) + ((uint)middle + aLow * bHigh >> 32);
        }
    }
}
