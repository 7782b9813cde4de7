using System;

namespace Rally.Base
{
    /// <summary>Inside the client, a time or a duration is a long, in nanoseconds.</summary>
    internal static class Durations
    {
        public const long Microsecond = 1000;
        public const long Millisecond = 1000 * Microsecond;
        public const long Second = 1000 * Millisecond;

        /// <summary>A deadline that does not come.</summary>
        public const long Never = long.MaxValue;

        private const long SpanTick = 100;

        public static long FromSpan(TimeSpan span) => span.Ticks * SpanTick;

        /// <summary>Rounds up, so that an alarm does not ring before its deadline.</summary>
        public static TimeSpan ToSpan(long duration) => new TimeSpan(duration / SpanTick + (duration % SpanTick > 0 ? 1 : 0));

        public static double ToSeconds(long duration) => (double)duration / Second;

        /// <summary>Unlike Math.Abs, it does not throw on what a peer may send.</summary>
        public static long Abs(long duration) => duration >= 0 ? duration : duration == long.MinValue ? long.MaxValue : -duration;
    }
}
