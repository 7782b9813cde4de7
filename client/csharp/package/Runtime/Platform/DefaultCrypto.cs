using System;
using System.Security.Cryptography;
using Rally.Crypto;

namespace Rally.Platform
{
    /// <summary>Uses what the runtime has, and managed code for the rest: X25519, HKDF, and on Mono and IL2CPP the GCM mode.</summary>
    public class DefaultCrypto : ICrypto
    {
        /// <inheritdoc/>
        public virtual void FillRandom(Span<byte> bytes) => RandomNumberGenerator.Fill(bytes);

        /// <inheritdoc/>
        public virtual byte[] X25519(ReadOnlySpan<byte> scalar, ReadOnlySpan<byte> point) => Curve25519.Multiply(scalar, point);

        /// <inheritdoc/>
        public virtual byte[] Sha256(ReadOnlySpan<byte> data)
        {
            // Mono's SHA256.Create finds its class by name, which Unity's linker may have stripped.
            using var sha256 = new SHA256Managed();
            return sha256.ComputeHash(data.ToArray());
        }

        /// <inheritdoc/>
        public virtual byte[] Hkdf(ReadOnlySpan<byte> secret, ReadOnlySpan<byte> salt, ReadOnlySpan<byte> info, int length)
        {
            if (length < 0 || length > byte.MaxValue * 32) throw new ArgumentOutOfRangeException(nameof(length));
            using var extract = new HMACSHA256(salt.ToArray());
            using var expand = new HMACSHA256(extract.ComputeHash(secret.ToArray()));

            var output = new byte[length];
            byte[] block = Array.Empty<byte>();
            for (int at = 0, counter = 1; at < length; at += block.Length, counter++)
            {
                var input = new byte[block.Length + info.Length + 1];
                block.CopyTo(input, 0);
                info.CopyTo(input.AsSpan(block.Length));
                input[^1] = (byte)counter;
                block = expand.ComputeHash(input);
                Array.Copy(block, 0, output, at, Math.Min(block.Length, length - at));
            }
            return output;
        }

        /// <inheritdoc/>
        public virtual IAesGcm CreateAesGcm(byte[] key) => RuntimeGcm.IsSupported ? new RuntimeGcm(key) : (IAesGcm)new ManagedGcm(key);
    }
}
