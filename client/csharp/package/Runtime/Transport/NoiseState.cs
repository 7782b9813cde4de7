using System;
using System.Text;
using Rally.Platform;

namespace Rally.Transport
{
    /// <summary>
    /// The SymmetricState of the Noise specification, section 5.2. It replaces its arrays and never writes to them,
    /// so a copy is a state of its own. In NNpsk0 each key is used once, so every nonce is zero.
    /// </summary>
    internal struct NoiseState
    {
        private readonly ICrypto _crypto;
        private byte[] _chainingKey, _hash, _key;

        public NoiseState(ICrypto crypto)
        {
            _crypto = crypto;
            // The name is just as long as a hash.
            _chainingKey = _hash = Encoding.ASCII.GetBytes("Noise_NNpsk0_25519_AESGCM_SHA256");
            _key = Array.Empty<byte>();
        }

        public void MixHash(ReadOnlySpan<byte> data)
        {
            var joined = new byte[_hash.Length + data.Length];
            _hash.CopyTo(joined, 0);
            data.CopyTo(joined.AsSpan(_hash.Length));
            _hash = _crypto.Sha256(joined);
        }

        public void MixKey(ReadOnlySpan<byte> secret) => (_chainingKey, _key) = (Derive(secret, 2, out byte[][] rest), rest[0]);

        public void MixKeyAndHash(ReadOnlySpan<byte> secret)
        {
            (_chainingKey, _key) = (Derive(secret, 3, out byte[][] rest), rest[1]);
            MixHash(rest[0]);
        }

        /// <summary>Encrypts in place a payload that is followed by room for its tag.</summary>
        public void EncryptAndHash(Span<byte> box)
        {
            using IAesGcm gcm = _crypto.CreateAesGcm(_key);
            gcm.Seal(new byte[DatagramCipher.NonceSize], _hash, box[..^DatagramCipher.TagSize], box[^DatagramCipher.TagSize..]);
            MixHash(box);
        }

        /// <summary>Gives the last message's payload, or null if its tag is wrong.</summary>
        public byte[]? Decrypt(ReadOnlySpan<byte> box)
        {
            using IAesGcm gcm = _crypto.CreateAesGcm(_key);
            byte[] payload = box[..^DatagramCipher.TagSize].ToArray();
            return gcm.TryOpen(new byte[DatagramCipher.NonceSize], _hash, payload, box[^DatagramCipher.TagSize..]) ? payload : null;
        }

        public (byte[] Send, byte[] Receive) Split() => (Derive(default, 2, out byte[][] rest), rest[0]);

        /// <summary>Noise's HKDF. It returns the first output.</summary>
        private byte[] Derive(ReadOnlySpan<byte> secret, int outputs, out byte[][] rest)
        {
            const int size = 32;
            byte[] all = _crypto.Hkdf(secret, _chainingKey, default, outputs * size);
            rest = new byte[outputs - 1][];
            for (int i = 1; i < outputs; i++) rest[i - 1] = all.AsSpan(i * size, size).ToArray();
            return all.AsSpan(0, size).ToArray();
        }
    }
}
