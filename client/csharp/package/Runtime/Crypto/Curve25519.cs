using System;

namespace Rally.Crypto
{
    /// <summary>X25519, by the ladder of RFC 7748, section 5. No branch or index depends on the scalar.</summary>
    /// <remarks>
    /// A number modulo 2^255 - 19 is ten signed limbs, of 26 and 25 bits in turn. A product's limbs fit their widths,
    /// but for a small carry into the second. So the sum or difference of two may be multiplied without overflow.
    /// </remarks>
    internal static class Curve25519
    {
        public const int Size = 32;

        private const int Limbs = 10;

        public static byte[] Multiply(ReadOnlySpan<byte> scalar, ReadOnlySpan<byte> point)
        {
            if (scalar.Length != Size || point.Length != Size) throw new ArgumentException($"A scalar and a point have {Size} bytes.");
            byte[] k = scalar.ToArray(), u = point.ToArray();
            k[0] &= 248;
            k[31] |= 64;

            long[] x1 = Decode(u), x2 = Small(1), z2 = Small(0), x3 = Decode(u), z3 = Small(1), a24 = Small(121665);
            long[] a = Small(0), b = Small(0), c = Small(0), d = Small(0), wide = new long[2 * Limbs];
            long swapped = 0;
            for (int t = 254; t >= 0; t--)
            {
                long bit = k[t / 8] >> (t % 8) & 1;
                Swap(x2, x3, swapped ^ bit);
                Swap(z2, z3, swapped ^ bit);
                swapped = bit;

                SumAndDifference(a, b, x2, z2);
                SumAndDifference(c, d, x3, z3);
                Product(d, d, a, wide);
                Product(c, c, b, wide);
                SumAndDifference(x3, z3, d, c);
                Product(x3, x3, x3, wide);
                Product(z3, z3, z3, wide);
                Product(z3, z3, x1, wide);

                Product(a, a, a, wide);
                Product(b, b, b, wide);
                Product(x2, a, b, wide);
                SumAndDifference(c, d, a, b);
                Product(b, d, a24, wide);
                SumAndDifference(z2, c, a, b);
                Product(z2, z2, d, wide);
            }
            Swap(x2, x3, swapped);
            Swap(z2, z3, swapped);
            Array.Clear(k, 0, Size);

            Product(x2, x2, Inverse(z2, wide), wide);
            return Encode(x2);
        }

        private static int Width(int limb) => 26 - (limb & 1);

        private static long[] Small(long value)
        {
            var number = new long[Limbs];
            number[0] = value;
            return number;
        }

        private static void Swap(long[] a, long[] b, long ifOne)
        {
            for (int i = 0; i < Limbs; i++)
            {
                long difference = (a[i] ^ b[i]) & -ifOne;
                a[i] ^= difference;
                b[i] ^= difference;
            }
        }

        private static void SumAndDifference(long[] sum, long[] difference, long[] a, long[] b)
        {
            for (int i = 0; i < Limbs; i++) (sum[i], difference[i]) = (a[i] + b[i], a[i] - b[i]);
        }

        private static void Product(long[] product, long[] a, long[] b, long[] wide)
        {
            Array.Clear(wide, 0, wide.Length);
            for (int i = 0; i < Limbs; i++)
            {
                // An odd limb lies half a bit above 25.5 times its index, so two of them make a whole bit.
                long forEven = a[i], forOdd = a[i] << (i & 1);
                for (int j = 0; j < Limbs; j += 2)
                {
                    wide[i + j] += forEven * b[j];
                    wide[i + j + 1] += forOdd * b[j + 1];
                }
            }
            for (int i = 0; i < Limbs; i++) product[i] = wide[i] + 19 * wide[i + Limbs];
            Reduce(product);
            product[1] += product[0] >> 26;
            product[0] &= (1 << 26) - 1;
        }

        /// <summary>Brings each limb within its width, and returns the multiples of 2^255 that this took off.</summary>
        private static long Carry(long[] number)
        {
            long carry = 0;
            for (int i = 0; i < Limbs; i++)
            {
                long limb = number[i] + carry;
                carry = limb >> Width(i);
                number[i] = limb - (carry << Width(i));
            }
            return carry;
        }

        private static void Reduce(long[] number)
        {
            long overflow = Carry(number);
            number[0] += 19 * overflow;
        }

        // Fermat: the power 2^255 - 21, all of whose bits are set but for 2 and 4.
        private static long[] Inverse(long[] number, long[] wide)
        {
            long[] power = Small(1);
            for (int bit = 254; bit >= 0; bit--)
            {
                Product(power, power, power, wide);
                if (bit != 2 && bit != 4) Product(power, power, number, wide);
            }
            return power;
        }

        private static long[] Decode(byte[] bytes)
        {
            var number = new long[Limbs];
            for (int i = 0, at = 0; i < Limbs; i++)
            {
                for (int bit = 0; bit < Width(i); bit++, at++) number[i] |= (long)(bytes[at / 8] >> (at % 8) & 1) << bit;
            }
            return number;
        }

        private static byte[] Encode(long[] number)
        {
            Reduce(number);
            Reduce(number);
            // It is now below 2^255, and at least the prime just if adding 19 overflows.
            var less = (long[])number.Clone();
            less[0] += 19;
            Swap(number, less, Carry(less));

            var bytes = new byte[Size];
            for (int i = 0, at = 0; i < Limbs; i++)
            {
                for (int bit = 0; bit < Width(i); bit++, at++) bytes[at / 8] |= (byte)((number[i] >> bit & 1) << (at % 8));
            }
            return bytes;
        }
    }
}
