using System;
using System.Buffers.Binary;
using Rally.Platform;

namespace Rally.Transport
{
    /// <summary>Numbers and encrypts a connection's datagrams, and accepts each of the peer's once.</summary>
    internal sealed class DatagramCipher : IDisposable
    {
        public const int TagSize = 16;
        public const int NonceSize = 12;

        // The header, and the low 32 bits of the packet number.
        private const int ClearSize = DatagramHeader.Size + 4;

        private readonly ulong _id;
        private readonly IAesGcm _sealer, _opener;
        private readonly ReplayWindow _window = new ReplayWindow();
        private readonly byte[] _outgoing = new byte[DatagramHeader.MaxDatagram], _nonce = new byte[NonceSize];
        private ulong _next;

        public DatagramCipher(ICrypto crypto, ulong id, byte[] sendKey, byte[] receiveKey) =>
            (_id, _sealer, _opener) = (id, crypto.CreateAesGcm(sendKey), crypto.CreateAesGcm(receiveKey));

        /// <summary>The datagram is valid until the next call.</summary>
        public ReadOnlySpan<byte> Seal(DatagramType type, ReadOnlySpan<byte> payload)
        {
            ulong number = _next++;
            Span<byte> packet = _outgoing.AsSpan(0, ClearSize + payload.Length + TagSize), data = packet.Slice(ClearSize, payload.Length);
            new DatagramHeader(type, _id).WriteTo(packet);
            BinaryPrimitives.WriteUInt32BigEndian(packet.Slice(DatagramHeader.Size), (uint)number);
            payload.CopyTo(data);
            _sealer.Seal(Nonce(number), packet.Slice(0, ClearSize), data, packet.Slice(packet.Length - TagSize));
            return packet;
        }

        /// <summary>Decrypts in place. A datagram that is not taken changes nothing here.</summary>
        public bool TryOpen(ArraySegment<byte> packet, out DatagramType type, out ArraySegment<byte> payload)
        {
            (type, payload) = (default, default);
            if (packet.Count < ClearSize + TagSize || !DatagramHeader.TryParse(packet, out DatagramHeader header)) return false;
            if (header.Id != _id || header.Version != DatagramHeader.CurrentVersion || header.Type < DatagramType.Envelope) return false;

            (type, payload) = (header.Type, packet.Slice(ClearSize, packet.Count - ClearSize - TagSize));
            ulong number = _window.Expand(BinaryPrimitives.ReadUInt32BigEndian(packet.AsSpan(DatagramHeader.Size)));
            return _opener.TryOpen(Nonce(number), packet.AsSpan(0, ClearSize), payload, packet.AsSpan(packet.Count - TagSize)) && _window.Admit(number);
        }

        public void Dispose()
        {
            _sealer.Dispose();
            _opener.Dispose();
        }

        private byte[] Nonce(ulong number)
        {
            BinaryPrimitives.WriteUInt64BigEndian(_nonce.AsSpan(4), number);
            return _nonce;
        }
    }
}
