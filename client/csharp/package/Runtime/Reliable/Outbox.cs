using System;
using Rally.Base;
using Rally.Wire;

namespace Rally.Reliable
{
    /// <summary>A whole reliable message. Its payload is from Payloads, and its holder's to return.</summary>
    internal readonly struct WholeMessage
    {
        public readonly MessageKind Kind;
        public readonly ulong Tick;
        public readonly ArraySegment<byte> Payload;

        public WholeMessage(MessageKind kind, ulong tick, ArraySegment<byte> payload) => (Kind, Tick, Payload) = (kind, tick, payload);
    }

    /// <summary>Holds the messages that the peer's position has not passed. What has been sent is each link's own business.</summary>
    internal sealed class Outbox
    {
        // They are numbered from Position + 1.
        private readonly Ring<WholeMessage> _messages = new Ring<WholeMessage>();

        /// <summary>The last message released. No packet's acknowledgement moves it: a peer may die before it commits.</summary>
        public ulong Position { get; private set; }

        public int Count => _messages.Count;

        public int Bytes { get; private set; }

        public ref WholeMessage this[ulong number] => ref _messages[(int)(number - Position - 1)];

        /// <summary>Copies the payload, and returns the message's number.</summary>
        public ulong Push(MessageKind kind, ulong tick, ReadOnlySpan<byte> payload)
        {
            _messages.Push(new WholeMessage(kind, tick, Payloads.Copy(payload)));
            Bytes += payload.Length;
            return Position + (ulong)Count;
        }

        public void Release(ulong position)
        {
            for (; Position < position && Count > 0; Position++)
            {
                ArraySegment<byte> payload = _messages.Pop().Payload;
                Bytes -= payload.Count;
                Payloads.Return(payload);
            }
        }

        /// <summary>Gives the first message, held or to come, a number. Do so only before a link is attached.</summary>
        public void Renumber(ulong next) => Position = next - 1;
    }
}
