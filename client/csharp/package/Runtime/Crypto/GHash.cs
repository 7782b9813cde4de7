using System;
using System.Buffers.Binary;
using Rally.Base;

namespace Rally.Crypto
{
    /// <summary>GHASH of NIST SP 800-38D, section 6.4. No branch or table index depends on the key or the data.</summary>
    internal sealed class GHash
    {
        // A block is read big-endian, so its highest bit is the coefficient of x^0.
        private readonly ulong _keyHigh, _keyLow;
        private ulong _high, _low;

        public GHash(ReadOnlySpan<byte> key)
        {
            _keyHigh = BinaryPrimitives.ReadUInt64BigEndian(key);
            _keyLow = BinaryPrimitives.ReadUInt64BigEndian(key.Slice(8));
        }

        /// <summary>Hashes what GCM does: both parts padded to whole blocks, and then their lengths.</summary>
        public void Compute(ReadOnlySpan<byte> associated, ReadOnlySpan<byte> ciphertext, Span<byte> hash)
        {
            _high = _low = 0;
            AddPadded(associated.Indexable());
            AddPadded(ciphertext.Indexable());
            Add(8 * (ulong)associated.Length, 8 * (ulong)ciphertext.Length);
            BinaryPrimitives.WriteUInt64BigEndian(hash, _high);
            BinaryPrimitives.WriteUInt64BigEndian(hash.Slice(8), _low);
        }

        private void AddPadded(Span<byte> data)
        {
            for (int at = 0; at < data.Length; at += 16) Add(Word(data, at), Word(data, at + 8));
        }

        private static ulong Word(Span<byte> data, int at)
        {
            ulong word = 0;
            for (int i = at; i < at + 8; i++) word = word << 8 | (i < data.Length ? data[i] : 0UL);
            return word;
        }

        private void Add(ulong high, ulong low)
        {
            high ^= _high;
            low ^= _low;

            // Karatsuba, to the words w3 (highest) to w0.
            ulong w3 = Multiply(high, _keyHigh, out ulong w2);
            ulong w1 = Multiply(low, _keyLow, out ulong w0);
            ulong crossHigh = Multiply(high ^ low, _keyHigh ^ _keyLow, out ulong crossLow) ^ w3 ^ w1;
            w1 ^= crossLow ^ w2 ^ w0;
            w2 ^= crossHigh;

            // The product has 255 bits. This puts x^0 at the top again.
            w3 = w3 << 1 | w2 >> 63;
            w2 = w2 << 1 | w1 >> 63;
            w1 = w1 << 1 | w0 >> 63;
            w0 <<= 1;

            // x^128 = 1 + x + x^2 + x^7, and to multiply by x is to shift right. What falls off w0 is reduced too.
            w1 ^= w0 << 63 ^ w0 << 62 ^ w0 << 57;
            _high = w3 ^ w1 ^ w1 >> 1 ^ w1 >> 2 ^ w1 >> 7;
            _low = w2 ^ w0 ^ w0 >> 1 ^ w0 >> 2 ^ w0 >> 7 ^ w1 << 63 ^ w1 << 62 ^ w1 << 57;
        }

        /// <summary>Multiplies without carries, and returns the high word.</summary>
        private static ulong Multiply(ulong a, ulong b, out ulong low)
        {
            ulong top = Multiply((uint)(a >> 32), (uint)(b >> 32)), bottom = Multiply((uint)a, (uint)b);
            ulong cross = Multiply((uint)(a >> 32 ^ a), (uint)(b >> 32 ^ b)) ^ top ^ bottom;
            low = bottom ^ cross << 32;
            return top ^ cross >> 32;
        }

        // Each part keeps every fourth bit. A column of a product of parts then sums to at most 8, so its carries
        // stay in the three bits above it, which the mask drops.
        private static ulong Multiply(uint a, uint b)
        {
            const ulong m0 = 0x1111111111111111, m1 = m0 << 1, m2 = m0 << 2, m3 = m0 << 3;
            ulong a0 = a & m0, a1 = a & m1, a2 = a & m2, a3 = a & m3;
            ulong b0 = b & m0, b1 = b & m1, b2 = b & m2, b3 = b & m3;
            return (a0 * b0 ^ a1 * b3 ^ a2 * b2 ^ a3 * b1) & m0
                | (a0 * b1 ^ a1 * b0 ^ a2 * b3 ^ a3 * b2) & m1
                | (a0 * b2 ^ a1 * b1 ^ a2 * b0 ^ a3 * b3) & m2
                | (a0 * b3 ^ a1 * b2 ^ a2 * b1 ^ a3 * b0) & m3;
        }
    }
}
