using System;
using static Rally.Base.Durations;

namespace Rally.Play
{
    /// <summary>Converts between a match's ticks and the time since its tick 0.</summary>
    internal readonly struct Timeline
    {
        public readonly uint Rate;

        public Timeline(uint rate) => Rate = rate;

        public long Period => Second / Rate;

        /// <summary>It is exact for any tick, where a product with the period would drift.</summary>
        public long TimeOf(ulong tick) => (long)(tick / Rate) * Second + (long)(tick % Rate) * Second / Rate;

        /// <summary>The newest tick that has begun.</summary>
        public ulong TickAt(long elapsed)
        {
            elapsed = Math.Max(elapsed, 0);
            return (ulong)(elapsed / Second * Rate + elapsed % Second * Rate / Second);
        }
    }
}
