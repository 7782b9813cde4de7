using System;
using Rally.Reliable;
using Rally.Transport;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>Packs and paces the packets of all of a client's links.</summary>
    internal sealed class Sender
    {
        // The server takes 240 packets a second.
        private const long Spacing = Second / 200;
        private const int Burst = 24;

        private readonly Carriers _carriers;
        private readonly byte[] _buffer = new byte[Limits.MaxEnvelope], _half = new byte[HalfJoiner.SafeEnvelope];
        // When the packets sent so far would have left, one Spacing apart.
        private long _paidUntil;

        public Sender(Carriers carriers) => _carriers = carriers;

        /// <summary>What the next packet is to hold. It is empty between packets.</summary>
        public Envelope Envelope { get; } = new Envelope();

        /// <summary>The earliest that a link may send for its own sake. Inputs and pings never wait.</summary>
        public long PacedAt => _paidUntil - Burst * Spacing;

        /// <summary>Sends what has been put in the envelope, with all that is due on the link.</summary>
        public void Send(Link link, long now, Control? control = null)
        {
            Envelope.Control = control;
            _paidUntil = Math.Max(_paidUntil, now) + Spacing;
            ulong seq = link.Connection.Sent.NextSeq;
            ArraySegment<byte> packet = link.Connection.Pack(Envelope, _buffer, now);
            if (!link.Cuts || packet.Count <= HalfJoiner.SafeEnvelope)
            {
                _carriers.Send(link.Id, packet);
                return;
            }
            // Only a large command makes such an envelope, so it is not worth finding out whether the path is narrow.
            _carriers.Send(link.Id, HalfJoiner.Cut(packet, seq, first: true, _half));
            _carriers.Send(link.Id, HalfJoiner.Cut(packet, seq, first: false, _half));
        }
    }
}
