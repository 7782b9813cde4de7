using System;

namespace Rally.Snapshots
{
    /// <summary>Reads bits, which fill each byte from its least significant. Once it has failed, it gives zeros.</summary>
    internal sealed class BitReader
    {
        private byte[] _data = Array.Empty<byte>();
        // In bits, from the start of _data.
        private int _at, _end;

        public bool Failed { get; set; }

        /// <summary>No whole byte is left.</summary>
        public bool IsDone => !Failed && _end - _at < 8;

        public void Reset(ArraySegment<byte> body) => (_data, _at, _end, Failed) = (body.Array!, 8 * body.Offset, 8 * (body.Offset + body.Count), false);

        /// <summary>Takes up to 32 bits.</summary>
        public ulong Read(int count)
        {
            Failed |= _at + count > _end;
            if (Failed) return 0;
            ulong window = 0;
            int skipped = _at & 7;
            for (int filled = 0, index = _at >> 3; filled < skipped + count; filled += 8) window |= (ulong)_data[index++] << filled;
            _at += count;
            return window >> skipped & ((1UL << count) - 1);
        }

        /// <summary>Takes an Exp-Golomb number, and fails on one above a limit.</summary>
        public uint Number(int order, uint limit)
        {
            int zeros = 0;
            for (; _at < _end && zeros <= 32 && (_data[_at >> 3] >> (_at & 7) & 1) == 0; _at++) zeros++;
            Failed |= zeros > 32 || _at == _end;
            if (Failed) return 0;
            _at++;

            ulong high = (1UL << zeros | Read(zeros)) - 1, number = high << order | Read(order);
            Failed |= high > limit >> order || number > limit;
            return Failed ? 0 : (uint)number;
        }

        /// <summary>Skips to the next whole byte, and takes some.</summary>
        public ArraySegment<byte> Aligned(int length)
        {
            int start = (_at + 7) / 8;
            Failed |= length > _end / 8 - start;
            if (Failed) return new ArraySegment<byte>(_data, 0, 0);
            _at = 8 * (start + length);
            return new ArraySegment<byte>(_data, start, length);
        }
    }
}
