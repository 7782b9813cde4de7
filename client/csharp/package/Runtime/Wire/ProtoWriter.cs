using System;
using System.Text;

namespace Rally.Wire
{
    /// <summary>Writes protobuf's wire format, into a buffer that is known to be large enough.</summary>
    internal struct ProtoWriter
    {
        private readonly byte[] _buffer;

        public ProtoWriter(byte[] buffer) => (_buffer, Length) = (buffer, 0);

        public int Length { get; private set; }

        public void Varint(ulong value)
        {
            for (; value >= 0x80; value >>= 7) _buffer[Length++] = (byte)(value | 0x80);
            _buffer[Length++] = (byte)value;
        }

        public void ZigZag(long value) => Varint(ProtoSize.Unsigned(value));

        public void Fixed32(uint value)
        {
            for (int shift = 0; shift < 32; shift += 8) _buffer[Length++] = (byte)(value >> shift);
        }

        public void Fixed64(ulong value)
        {
            Fixed32((uint)value);
            Fixed32((uint)(value >> 32));
        }

        public void Bytes(ArraySegment<byte> value)
        {
            Varint((ulong)value.Count);
            value.AsSpan().CopyTo(_buffer.AsSpan(Length));
            Length += value.Count;
        }

        public void String(string value)
        {
            Varint((ulong)Encoding.UTF8.GetByteCount(value));
            Length += Encoding.UTF8.GetBytes(value, 0, value.Length, _buffer, Length);
        }

        public void Message(ProtoMessage value)
        {
            Varint((ulong)value.EncodedSize());
            value.WriteFields(ref this);
        }
    }

    /// <summary>The bytes that each method of ProtoWriter writes.</summary>
    internal static class ProtoSize
    {
        public static int Varint(ulong value)
        {
            int size = 1;
            for (; value >= 0x80; value >>= 7) size++;
            return size;
        }

        public static int ZigZag(long value) => Varint(Unsigned(value));

        public static int Fixed32(uint _) => 4;

        public static int Fixed64(ulong _) => 8;

        public static int Bytes(ArraySegment<byte> value) => Delimited(value.Count);

        public static int String(string value) => Delimited(Encoding.UTF8.GetByteCount(value));

        public static int Message(ProtoMessage value) => Delimited(value.EncodedSize());

        public static int Delimited(int length) => Varint((ulong)length) + length;

        public static ulong Unsigned(long value) => (ulong)((value << 1) ^ (value >> 63));
    }
}
