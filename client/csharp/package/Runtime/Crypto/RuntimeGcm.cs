using System;
using System.Security.Cryptography;
using Rally.Platform;

namespace Rally.Crypto
{
    /// <summary>The runtime's own AES-GCM, which .NET has and Mono only declares.</summary>
    internal sealed class RuntimeGcm : IAesGcm
    {
        public static readonly bool IsSupported = Probe();

        private readonly AesGcm _gcm;

        public RuntimeGcm(byte[] key) => _gcm = new AesGcm(key);

        public void Seal(ReadOnlySpan<byte> nonce, ReadOnlySpan<byte> associated, Span<byte> data, Span<byte> tag) =>
            _gcm.Encrypt(nonce, data, data, tag, associated);

        public bool TryOpen(ReadOnlySpan<byte> nonce, ReadOnlySpan<byte> associated, Span<byte> data, ReadOnlySpan<byte> tag)
        {
            try
            {
                _gcm.Decrypt(nonce, data, tag, data, associated);
                return true;
            }
            catch (CryptographicException)
            {
                return false;
            }
        }

        public void Dispose() => _gcm.Dispose();

        // .NET Standard 2.1 has no AesGcm.IsSupported.
        private static bool Probe()
        {
            try
            {
                new AesGcm(new byte[32]).Dispose();
                return true;
            }
            catch (Exception error) when (error is NotSupportedException || error is NotImplementedException)
            {
                return false;
            }
        }
    }
}
