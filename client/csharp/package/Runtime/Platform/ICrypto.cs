using System;

namespace Rally.Platform
{
    /// <summary>The cryptography of a UDP link. To replace a part of it, derive from <see cref="DefaultCrypto"/>.</summary>
    public interface ICrypto
    {
        /// <summary>Fills a span with bytes that nobody can guess.</summary>
        void FillRandom(Span<byte> bytes);

        /// <summary>The function X25519 of RFC 7748. Both arguments and the result have 32 bytes.</summary>
        byte[] X25519(ReadOnlySpan<byte> scalar, ReadOnlySpan<byte> point);

        /// <summary>The SHA-256 of some bytes.</summary>
        byte[] Sha256(ReadOnlySpan<byte> data);

        /// <summary>HKDF of RFC 5869, with SHA-256.</summary>
        byte[] Hkdf(ReadOnlySpan<byte> secret, ReadOnlySpan<byte> salt, ReadOnlySpan<byte> info, int length);

        /// <summary>Prepares AES-GCM with a key of 32 bytes.</summary>
        IAesGcm CreateAesGcm(byte[] key);
    }

    /// <summary>AES-GCM with one key, nonces of 12 bytes and tags of 16. It is used by one thread at a time.</summary>
    public interface IAesGcm : IDisposable
    {
        /// <summary>Encrypts data in place, and writes its tag.</summary>
        void Seal(ReadOnlySpan<byte> nonce, ReadOnlySpan<byte> associated, Span<byte> data, Span<byte> tag);

        /// <summary>Decrypts data in place. If the tag is wrong it returns false, and the data is of no use.</summary>
        bool TryOpen(ReadOnlySpan<byte> nonce, ReadOnlySpan<byte> associated, Span<byte> data, ReadOnlySpan<byte> tag);
    }
}
