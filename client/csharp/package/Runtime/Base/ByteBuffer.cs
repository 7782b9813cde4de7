using System;

namespace Rally.Base
{
    /// <summary>Bytes that are added at the end. It keeps its memory when it is cleared.</summary>
    internal sealed class ByteBuffer
    {
        public byte[] Array { get; private set; } = System.Array.Empty<byte>();

        public int Length { get; set; }

        public ArraySegment<byte> Segment => new ArraySegment<byte>(Array, 0, Length);

        public ReadOnlySpan<byte> Span => new ReadOnlySpan<byte>(Array, 0, Length);

        /// <summary>Makes room, which may replace Array, and returns where that begins.</summary>
        public int Extend(int count)
        {
            if (Length + count > Array.Length)
            {
                var larger = new byte[(Length + count) * 3 / 2 + 32];
                Buffer.BlockCopy(Array, 0, larger, 0, Length);
                Array = larger;
            }
            Length += count;
            return Length - count;
        }

        public void Add(ReadOnlySpan<byte> bytes)
        {
            int at = Extend(bytes.Length);
            bytes.CopyTo(new Span<byte>(Array, at, bytes.Length));
        }

        public void Add(byte[] bytes, int offset, int count)
        {
            int at = Extend(count);
            Buffer.BlockCopy(bytes, offset, Array, at, count);
        }

        public void Set(ReadOnlySpan<byte> bytes)
        {
            Length = 0;
            Add(bytes);
        }

        public void AddLittleEndian(ulong value, int size)
        {
            for (int at = Extend(size); at < Length; at++, value >>= 8) Array[at] = (byte)value;
        }

        public void AddVarint(ulong value)
        {
            for (; value >= 0x80; value >>= 7) AddLittleEndian(value | 0x80, 1);
            AddLittleEndian(value, 1);
        }
    }
}
