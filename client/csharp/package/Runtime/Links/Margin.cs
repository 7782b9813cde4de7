using System;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>
    /// Lengthens timeouts, after signs that silence comes from load and not from loss. Without it, clients answer an
    /// overload with handshakes, which prolong it.
    /// </summary>
    internal sealed class Margin
    {
        private const long Most = 2 * Second, HalfLife = 5 * Second;

        // It was right at _raisedAt, and has decayed since.
        private long _extra, _raisedAt;

        public long At(long now)
        {
            if (_extra == 0) return 0;
            long extra = (long)(_extra * Math.Pow(0.5, (double)(now - _raisedAt) / HalfLife));
            if (extra < Millisecond) _extra = 0;
            return extra;
        }

        public void RaiseTo(long extra, long now) => (_extra, _raisedAt) = (Math.Min(Math.Max(At(now), extra), Most), now);
    }
}
