using System;
using System.Buffers.Binary;
using System.Security.Cryptography;
using Rally.Platform;

namespace Rally.Crypto
{
    /// <summary>The GCM mode of NIST SP 800-38D, over the runtime's AES.</summary>
    internal sealed class ManagedGcm : IAesGcm
    {
        private const int Block = 16;

        private readonly ICryptoTransform _aes;
        private readonly GHash _hash;
        // The first block of the key stream masks the tag, and the rest the data.
        private byte[] _counters = new byte[Block], _stream = new byte[Block];

        public ManagedGcm(byte[] key)
        {
            // Mono's Aes.Create finds its class by name, which Unity's linker may have stripped.
            using var aes = new AesManaged { Mode = CipherMode.ECB, Padding = PaddingMode.None, Key = key };
            _aes = aes.CreateEncryptor();
            _aes.TransformBlock(_counters, 0, Block, _stream, 0);
            _hash = new GHash(_stream);
        }

        public void Seal(ReadOnlySpan<byte> nonce, ReadOnlySpan<byte> associated, Span<byte> data, Span<byte> tag)
        {
            MakeStream(nonce, data.Length);
            Mask(data, Block);
            _hash.Compute(associated, data, tag);
            Mask(tag, 0);
        }

        public bool TryOpen(ReadOnlySpan<byte> nonce, ReadOnlySpan<byte> associated, Span<byte> data, ReadOnlySpan<byte> tag)
        {
            Span<byte> expected = stackalloc byte[Block];
            MakeStream(nonce, data.Length);
            _hash.Compute(associated, data, expected);
            Mask(expected, 0);
            if (!CryptographicOperations.FixedTimeEquals(expected, tag)) return false;
            Mask(data, Block);
            return true;
        }

        public void Dispose() => _aes.Dispose();

        private void MakeStream(ReadOnlySpan<byte> nonce, int length)
        {
            int size = Block + (length + Block - 1) / Block * Block;
            if (size > _counters.Length) (_counters, _stream) = (new byte[2 * size], new byte[2 * size]);
            for (int at = 0; at < size; at += Block)
            {
                nonce.CopyTo(_counters.AsSpan(at, Block - 4));
                BinaryPrimitives.WriteInt32BigEndian(_counters.AsSpan(at + Block - 4), 1 + at / Block);
            }
            _aes.TransformBlock(_counters, 0, size, _stream, 0);
        }

        private void Mask(Span<byte> bytes, int from)
        {
            byte[] stream = _stream;
            for (int i = 0; i < bytes.Length; i++) bytes[i] ^= stream[from + i];
        }
    }
}
