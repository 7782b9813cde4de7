using System;
using System.Buffers.Binary;
using Rally.Base;

namespace Rally.Reliable
{
    /// <summary>Joins the halves in which large envelopes cross a path that drops large packets.</summary>
    internal sealed class HalfJoiner
    {
        /// <summary>Every path that a handshake has crossed carries this.</summary>
        public const int SafeEnvelope = 600;

        private const byte First = 1, Second = 2;
        // Which half it is, and the low 32 bits of the envelope's seq.
        private const int HeaderSize = 5;
        private const int MaxHeld = 32;

        // Oldest first, with their headers.
        private readonly Ring<ArraySegment<byte>> _held = new Ring<ArraySegment<byte>>();
        private readonly ByteBuffer _joined = new ByteBuffer();

        public static bool IsHalf(ArraySegment<byte> packet) => packet.Count > 0 && packet[0] is First or Second;

        public static ReadOnlySpan<byte> Cut(ReadOnlySpan<byte> envelope, ulong seq, bool first, byte[] buffer)
        {
            ReadOnlySpan<byte> part = first ? envelope.Slice(0, envelope.Length / 2) : envelope.Slice(envelope.Length / 2);
            buffer[0] = first ? First : Second;
            BinaryPrimitives.WriteUInt32BigEndian(buffer.AsSpan(1), (uint)seq);
            part.CopyTo(buffer.AsSpan(HeaderSize));
            return buffer.AsSpan(0, HeaderSize + part.Length);
        }

        /// <summary>Replaces a half with its envelope, which is valid until the next call, if the other half has come.</summary>
        public bool TryJoin(ref ArraySegment<byte> packet)
        {
            if (packet.Count <= HeaderSize || packet.Count > HeaderSize + Limits.MaxEnvelope / 2) return false;
            for (int i = 0; i < _held.Count; i++)
            {
                if (!_held[i].AsSpan(1, HeaderSize - 1).SequenceEqual(packet.AsSpan(1, HeaderSize - 1))) continue;
                if (_held[i][0] == packet[0]) return false;
                ArraySegment<byte> other = _held.RemoveAt(i);
                _joined.Set((packet[0] == First ? packet : other).AsSpan(HeaderSize));
                _joined.Add((packet[0] == First ? other : packet).AsSpan(HeaderSize));
                Payloads.Return(other);
                packet = _joined.Segment;
                return true;
            }
            if (_held.Count == MaxHeld) Payloads.Return(_held.Pop());
            _held.Push(Payloads.Copy(packet));
            return false;
        }
    }
}
