using System;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Reliable
{
    /// <summary>The client's end of one link: acknowledgements, loss repair and the heartbeat. It does no I/O.</summary>
    /// <remarks>
    /// For each envelope, call Receive, deal with its contents, and call Keep unless a message could not be kept.
    /// Call Pack for anything of one's own, and for as long as IsDue. Come back at Deadline.
    /// </remarks>
    internal sealed class Connection
    {
        // How long an acknowledgement waits for a packet to ride in.
        private const long AckDelay = 20 * Millisecond;
        // This makes an acknowledgement leave before the packets that it is for outrun the ack bits.
        private const int AckEvery = ReceivedPackets.AckBitCount / 2;
        private const long Heartbeat = 2 * Second;
        private const int MissedHeartbeats = 3;
        // What IP, UDP, the datagram's header and its tag add to an envelope.
        private const int PacketOverhead = 58;

        private readonly ReceivedPackets _received = new ReceivedPackets();
        private Outbox? _outbox;
        private long _highestAt, _ackDue = Never, _heard, _lastPing, _lastPacked;
        private int _unacked;
        private ulong _position;

        public Connection(long now) => (Sent, _heard, _lastPing) = (new SentPackets(now), now, now);

        public SentPackets Sent { get; }

        /// <summary>Whether the peer owes this end a packet.</summary>
        public bool IsExpecting => _lastPing > Sent.LastAcked || _outbox?.Count > 0;

        /// <summary>When IsDue or IsDead will next hold, if nothing happens before.</summary>
        public long Deadline => Math.Min(SendDeadline, DeadAt);

        private long DeadAt => Sent.Flights?.TimedOut == true ? 0 : _heard + MissedHeartbeats * Heartbeat;

        private long SendDeadline =>
            Math.Min(Math.Min(_ackDue, PingDeadline), Sent.Flights?.Deadline(WantedCopies, Sent.Budget.SolventAt, _lastPacked) ?? Never);

        // It comes sooner while only the peer's position is awaited, since the packet that told of it may have been lost.
        private long PingDeadline
        {
            get
            {
                long timeout = Sent.RoundTrip.Timeout();
                return Math.Max(Sent.LastAcked + (Sent.Flights?.AwaitsPosition == true ? timeout : Heartbeat), _lastPing + timeout);
            }
        }

        // On a link that is nearly full, repeats would only build a queue.
        private int WantedCopies => Sent.Budget.HasSpare ? Sent.Loss.Copies : 1;

        public static bool WantsAck(Envelope envelope) => envelope.Messages.Count > 0 || envelope.Control != null || envelope.Ping;

        public bool IsDue(long now) => SendDeadline <= now && !IsDead(now);

        public bool IsAckOverdue(long now) => _ackDue <= now;

        public bool IsDead(long now) => now >= DeadAt;

        /// <summary>Makes the link send all that the outbox holds, and will hold. It is called once.</summary>
        public void Attach(Outbox outbox) => (_outbox, Sent.Flights) = (outbox, new Flights(outbox, Sent.RoundTrip));

        /// <summary>Sets the channel position that envelopes carry from now on.</summary>
        public void SetPosition(ulong position, long now)
        {
            if (position > _position) (_position, _ackDue) = (position, Math.Min(_ackDue, now + AckDelay));
        }

        /// <summary>Takes an envelope's acknowledgements and position. After false nothing has changed, and it must be dropped.</summary>
        public bool Receive(Envelope envelope, long now)
        {
            if (!_received.IsNew(envelope.Seq) || envelope.Ack >= Sent.NextSeq) return false;
            _heard = now;
            Sent.Settle(envelope, now);
            _outbox?.Release(envelope.Position);
            return true;
        }

        /// <summary>Acknowledges an envelope that Receive took.</summary>
        public void Keep(ulong seq, bool wantsAck, long now)
        {
            if (seq > _received.Highest) _highestAt = now;
            _received.Add(seq);
            if (++_unacked >= AckEvery) _ackDue = Math.Min(_ackDue, now);
            else if (wantsAck) _ackDue = Math.Min(_ackDue, now + AckDelay);
        }

        /// <summary>Adds the header, and as much as fits of what is due, to an envelope. It encodes that, and clears it.</summary>
        public ArraySegment<byte> Pack(Envelope envelope, byte[] buffer, long now)
        {
            (envelope.Seq, envelope.Position, envelope.Ack, envelope.AckBits) = (Sent.NextSeq, _position, _received.Highest, _received.AckBits);
            if (envelope.Ack != 0) envelope.AckDelayUs = (uint)Math.Clamp((now - _highestAt) / Microsecond, 0, uint.MaxValue);
            (_ackDue, _unacked) = (Never, 0);
            if (PingDeadline <= now) (envelope.Ping, _lastPing) = (true, now);

            Sent.Budget.Refill(now);
            Sent.Flights?.Pack(envelope, Limits.MaxEnvelope - envelope.EncodedSize(), WantedCopies, Sent.Budget.IsSolvent, Sent.Carried, now);
            ArraySegment<byte> packet = envelope.WriteTo(buffer);
            Sent.Add(packet.Count + PacketOverhead, envelope.Messages.Count, now);
            _lastPacked = now;
            envelope.ClearFields();
            return packet;
        }
    }
}
