using System;
using System.Buffers.Binary;
using System.Security.Cryptography;
using Rally.Crypto;
using Rally.Platform;
using Rally.Wire;

namespace Rally.Transport
{
    /// <summary>One attempt to agree on a UDP connection's keys. A datagram that is no genuine answer changes nothing.</summary>
    internal sealed class Handshake
    {
        private const int InitSize = 640;
        private const int CookieSize = 16;
        private const int SealedOffset = DatagramHeader.Size + CookieSize + 2;

        private readonly ICrypto _crypto;
        private readonly ulong _id;
        private readonly byte[] _ephemeral = new byte[Curve25519.Size];
        // As it stands after the first message. Each reply is tried on a copy.
        private readonly NoiseState _state;

        public Handshake(ICrypto crypto, SeatToken seat, ulong standbyId)
        {
            var id = new byte[8];
            crypto.FillRandom(id);
            crypto.FillRandom(_ephemeral);
            (_crypto, _id) = (crypto, BinaryPrimitives.ReadUInt64BigEndian(id));

            new DatagramHeader(DatagramType.Init, _id).WriteTo(Init);
            BinaryPrimitives.WriteUInt16BigEndian(Init.AsSpan(SealedOffset - 2), (ushort)seat.Sealed.Length);
            seat.Sealed.CopyTo(Init, SealedOffset);
            var prologue = new byte[DatagramHeader.Size + seat.Sealed.Length];
            Array.Copy(Init, prologue, DatagramHeader.Size);
            seat.Sealed.CopyTo(prologue, DatagramHeader.Size);

            var basePoint = new byte[Curve25519.Size];
            basePoint[0] = 9;
            byte[] ours = crypto.X25519(_ephemeral, basePoint);
            Span<byte> message = Init.AsSpan(SealedOffset + seat.Sealed.Length), payload = message.Slice(ours.Length);
            ours.CopyTo(message);
            BinaryPrimitives.WriteUInt64BigEndian(payload, standbyId);

            _state = new NoiseState(crypto);
            _state.MixHash(prologue);
            _state.MixKeyAndHash(seat.Secret);
            _state.MixHash(ours);
            _state.MixKey(ours);
            _state.EncryptAndHash(payload);
        }

        public enum Answer
        {
            Nothing,
            /// <summary>Init now holds a cookie, and is to be sent at once.</summary>
            Resend,
            /// <summary>Reply has a refusal that cannot be authenticated.</summary>
            Refused,
            /// <summary>Reply and Keys are set, and genuine.</summary>
            Replied,
        }

        /// <summary>The datagram to repeat until there is a reply.</summary>
        public byte[] Init { get; } = new byte[InitSize];

        public OpenReply Reply { get; private set; } = new OpenReply();

        public (byte[] Send, byte[] Receive) Keys { get; private set; }

        public Answer Receive(Span<byte> packet)
        {
            if (!DatagramHeader.TryParse(packet, out DatagramHeader header) || header.Id != _id) return Answer.Nothing;
            Span<byte> body = packet.Slice(DatagramHeader.Size);
            if (header.Type == DatagramType.Refusal && body.Length == 1 && (OpenStatus)body[0] is OpenStatus.BadToken or OpenStatus.WrongVersion)
            {
                Reply = new OpenReply { Status = (OpenStatus)body[0] };
                return Answer.Refused;
            }
            if (header.Version != DatagramHeader.CurrentVersion) return Answer.Nothing;

            Span<byte> cookie = Init.AsSpan(DatagramHeader.Size, CookieSize);
            if (header.Type == DatagramType.Cookie && body.Length == CookieSize && !body.SequenceEqual(cookie))
            {
                body.CopyTo(cookie);
                return Answer.Resend;
            }
            bool isReply = header.Type == DatagramType.Reply && body.Length >= Curve25519.Size + DatagramCipher.TagSize;
            return isReply && ReadReply(body) ? Answer.Replied : Answer.Nothing;
        }

        private bool ReadReply(ReadOnlySpan<byte> message)
        {
            ReadOnlySpan<byte> theirs = message.Slice(0, Curve25519.Size);
            byte[] shared = _crypto.X25519(_ephemeral, theirs);
            // RFC 7748, section 6.1: a point of low order gives zero.
            if (CryptographicOperations.FixedTimeEquals(shared, new byte[Curve25519.Size])) return false;

            NoiseState state = _state;
            state.MixHash(theirs);
            state.MixKey(theirs);
            state.MixKey(shared);
            var reply = new OpenReply();
            if (state.Decrypt(message.Slice(Curve25519.Size)) is not { } payload || !reply.TryParse(payload)) return false;
            (Reply, Keys) = (reply, state.Split());
            return true;
        }
    }
}
