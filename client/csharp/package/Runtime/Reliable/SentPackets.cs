using System;
using Rally.Base;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Reliable
{
    /// <summary>Learns the fate of a link's packets, and from that its delay, loss and budget.</summary>
    internal sealed class SentPackets
    {
        // Past this the oldest is forgotten, and what it carried is left to the time-out.
        private const int MaxAwaited = 1024;

        // Those just before NextSeq, back to the oldest whose fate is not settled.
        private readonly Ring<Packet> _packets = new Ring<Packet>();
        // The index in all that Carried has held of its first item.
        private long _firstCarried;

        public SentPackets(long now) => (Budget, LastAcked) = (new Budget(now), now);

        public RoundTrip RoundTrip { get; } = new RoundTrip();

        public LossEstimate Loss { get; } = new LossEstimate();

        public Budget Budget { get; }

        /// <summary>It is told the fate of its parts.</summary>
        public Flights? Flights { get; set; }

        /// <summary>The ids of the awaited packets' parts. Push those of a packet just before Add.</summary>
        public Ring<uint> Carried { get; } = new Ring<uint>();

        /// <summary>It only rises, so a resend travels in a new packet and no sample is ambiguous.</summary>
        public ulong NextSeq { get; private set; } = 1;

        public long LastAcked { get; private set; }

        public long AckedCount { get; private set; }

        public long LostCount { get; private set; }

        public void Add(int size, int parts, long now)
        {
            if (_packets.Count == MaxAwaited) DiscardOldest();
            NextSeq++;
            _packets.Push(new Packet { At = now, Size = size, Parts = parts, FirstPart = _firstCarried + Carried.Count - parts });
            Budget.Spend(size);
        }

        /// <summary>Applies an envelope's acknowledgements, and takes the gaps that are old enough for losses.</summary>
        public void Settle(Envelope envelope, long now)
        {
            ulong ack = envelope.Ack, oldest = NextSeq - (ulong)_packets.Count;
            if (ack < oldest) return;
            Packet newest = _packets[(int)(ack - oldest)];
            if (!newest.Acked)
            {
                // A coarse clock at either end can make the delay seem longer than the round trip.
                long sample = Math.Max(now - newest.At - envelope.AckDelayUs * Microsecond, 0);
                RoundTrip.Add(sample);
                Budget.Observe(sample, newest.Size + PayloadSize(envelope), now);
            }
            for (ulong seq = Math.Max(oldest, ack - Math.Min(ack, ReceivedPackets.AckBitCount)); seq <= ack; seq++)
            {
                ref Packet packet = ref _packets[(int)(seq - oldest)];
                if (packet.Acked || !ReceivedPackets.Acknowledges(ack, envelope.AckBits, seq)) continue;
                (packet.Acked, LastAcked) = (true, now);
                Budget.Settle(packet.Size);
                for (int i = 0; i < packet.Parts; i++) Flights!.Acked(Carried[(int)(packet.FirstPart - _firstCarried) + i]);
            }

            // Any packet sent before this had time to arrive before the envelope left, even if overtaken.
            long overdue = Math.Max(newest.At, now - RoundTrip.Latest) - RoundTrip.Reordering;
            for (ulong seq = oldest; seq <= ack && SettleOldest(seq, ack, overdue); seq++) DiscardOldest();
        }

        private bool SettleOldest(ulong seq, ulong ack, long overdue)
        {
            ref Packet packet = ref _packets[0];
            if (packet.Acked)
            {
                AckedCount++;
                Loss.Add(lost: false);
                return true;
            }
            // Further back the bits cannot tell, and an outage says little about the link after it.
            if (ack - seq <= ReceivedPackets.AckBitCount)
            {
                if (packet.At > overdue) return false;
                LostCount++;
                Budget.Settle(packet.Size);
                Loss.Add(lost: true);
            }
            for (int i = 0; i < packet.Parts; i++) Flights!.Lost(Carried[i], seq);
            return true;
        }

        private void DiscardOldest()
        {
            for (int parts = _packets.Pop().Parts; parts > 0; parts--, _firstCarried++) Carried.Pop();
        }

        private static int PayloadSize(Envelope envelope)
        {
            int size = envelope.Snapshot?.Body.Count ?? 0;
            for (int i = 0; i < envelope.Messages.Count; i++) size += envelope.Messages[i].Payload.Count;
            return size;
        }

        private struct Packet
        {
            public long At, FirstPart;
            public int Size, Parts;
            public bool Acked;
        }
    }
}
