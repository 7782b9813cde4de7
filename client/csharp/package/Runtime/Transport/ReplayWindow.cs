namespace Rally.Transport
{
    /// <summary>Remembers which of the last 1,024 packet numbers were seen.</summary>
    internal sealed class ReplayWindow
    {
        private const ulong Size = 1024;

        private readonly bool[] _seen = new bool[Size];
        // One more than the highest number seen.
        private ulong _next;

        /// <summary>The number nearest to the expected one that ends in the given bits.</summary>
        public ulong Expand(uint low)
        {
            long distance = (int)(low - (uint)_next);
            return distance < 0 && (ulong)-distance > _next ? low : _next + (ulong)distance;
        }

        /// <summary>Records a number, unless it was seen before or is too old to tell.</summary>
        public bool Admit(ulong number)
        {
            if (number >= _next)
            {
                for (ulong skipped = _next; skipped < number && skipped - _next < Size; skipped++) _seen[skipped % Size] = false;
                _next = number + 1;
            }
            else if (_next - number > Size || _seen[number % Size])
            {
                return false;
            }
            _seen[number % Size] = true;
            return true;
        }
    }
}
