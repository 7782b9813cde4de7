using System;
using System.Buffers;

namespace Rally.Base
{
    /// <summary>Lends the memory of messages. It is safe for any thread, and what is not returned is only garbage.</summary>
    internal static class Payloads
    {
        private static readonly ArrayPool<byte> Pool = ArrayPool<byte>.Create(maxArrayLength: 128 << 10, maxArraysPerBucket: 128);

        public static ArraySegment<byte> Rent(int length) => new ArraySegment<byte>(Pool.Rent(length), 0, length);

        public static ArraySegment<byte> Copy(ReadOnlySpan<byte> bytes)
        {
            ArraySegment<byte> copy = Rent(bytes.Length);
            bytes.CopyTo(copy.AsSpan());
            return copy;
        }

        public static void Return(ArraySegment<byte> payload)
        {
            if (payload.Array != null) Pool.Return(payload.Array);
        }
    }
}
