using System;
using Rally.Base;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Reliable
{
    /// <summary>The progress, on one link, of the stretch of an outbox that is inside the peer's window.</summary>
    internal sealed class Flights
    {
        private const int MaxPartsPerPacket = 64;
        private const int MaxTimeouts = 10;
        // This keeps copies out of packets that leave together, and would be lost together.
        private const long RepeatSpacing = 4 * Millisecond;
        // How long a repeat waits for a packet to ride in.
        private const long RepeatWait = 16 * Millisecond;

        private readonly Outbox _outbox;
        private readonly RoundTrip _roundTrip;
        private readonly Message _measured = new Message();
        // They start at the first that is not acknowledged, whose id is _firstId. Ids may wrap.
        private readonly Ring<Part> _parts = new Ring<Part>();
        private uint _firstId;
        // Those of the messages after _position that have been cut into parts, and their sum.
        private readonly Ring<int> _sizes = new Ring<int>();
        private int _bytes;
        private ulong _position;

        public Flights(Outbox outbox, RoundTrip roundTrip) => (_outbox, _roundTrip) = (outbox, roundTrip);

        /// <summary>A message has timed out so often that the link is dead.</summary>
        public bool TimedOut { get; private set; }

        /// <summary>Everything has arrived, and only the peer's position is awaited.</summary>
        public bool AwaitsPosition => Follow() == 0 && _outbox.Count > 0;

        public void Acked(uint id)
        {
            if (id - _firstId < _parts.Count) _parts[(int)(id - _firstId)].Acked = true;
        }

        /// <summary>Makes a part due, unless a later packet may still deliver it.</summary>
        public void Lost(uint id, ulong seq)
        {
            if (id - _firstId >= _parts.Count) return;
            ref Part part = ref _parts[(int)(id - _firstId)];
            if (part.LastSeq == seq) part.Copies = 0;
        }

        /// <summary>When a part must next be sent. The first is exempt from the budget, so that the channel always moves.</summary>
        public long Deadline(int copies, long solventAt, long lastPacked)
        {
            if (Follow() == 0) return Never;
            long others = Never;
            for (int i = 0; i < _parts.Count && others > 0; i++)
            {
                ref Part part = ref _parts[i];
                if (part.Acked) continue;
                if (i > 0) others = Math.Min(others, ResendAt(part));
                long repeat = RepeatFrom(part, copies);
                if (repeat != Never) others = Math.Min(others, Math.Max(repeat, lastPacked + RepeatSpacing) + RepeatWait);
            }
            return Math.Min(ResendAt(_parts[0]), Math.Max(others, solventAt));
        }

        /// <summary>Fills the room with the parts that are due, then with repeats, oldest first. It adds their ids to carried.</summary>
        public void Pack(Envelope envelope, int room, int copies, bool solvent, Ring<uint> carried, long now)
        {
            Follow();
            int chosen = 0;
            for (int i = 0; i < _parts.Count && (solvent || i == 0); i++)
            {
                if (ResendAt(_parts[i]) <= now && !TryChoose(ref _parts[i], ref room, ref chosen)) break;
            }
            for (int i = 0; i < _parts.Count && copies > 1; i++)
            {
                if (RepeatFrom(_parts[i], copies) <= now && !TryChoose(ref _parts[i], ref room, ref chosen)) break;
            }

            ulong previous = 0;
            for (int i = 0; envelope.Messages.Count < chosen; i++)
            {
                ref Part part = ref _parts[i];
                if (!part.Chosen) continue;
                Message message = Describe(part, envelope.Messages.Add());
                if (previous != 0 && part.Number == previous + 1) message.Number = 0;
                previous = part.Number;
                Launch(ref part, envelope.Seq, now);
                carried.Push(_firstId + (uint)i);
            }
        }

        /// <summary>Drops what has been acknowledged or released, takes in what the window allows, and counts the parts.</summary>
        private int Follow()
        {
            for (; _position < _outbox.Position && _sizes.Count > 0; _position++) _bytes -= _sizes.Pop();
            _position = _outbox.Position;
            for (; _parts.Count > 0 && (_parts[0].Acked || _parts[0].Number - _position - 1 >= (ulong)_sizes.Count); _firstId++) _parts.Pop();

            while (_sizes.Count < Math.Min(_outbox.Count, Limits.WindowMessages))
            {
                ulong number = _position + (ulong)_sizes.Count + 1;
                int size = _outbox[number].Payload.Count;
                if (_bytes + size > Limits.WindowBytes) break;
                _bytes += size;
                _sizes.Push(size);
                for (int fragment = 0; fragment < Limits.Fragments(size); fragment++) _parts.Push(new Part { Number = number, Fragment = fragment });
            }
            return _parts.Count;
        }

        private long ResendAt(in Part part) => part.Copies == 0 ? 0 : part.LastSent + _roundTrip.Timeout(part.Timeouts);

        // A part's first copies follow one another. A burst can take them all, so it is repeated again while its
        // acknowledgement is overdue. After an RTO of that it is left to the time-outs.
        private long RepeatFrom(in Part part, int copies)
        {
            long from = part.LastSent + RepeatSpacing, overdue = part.FirstSent + _roundTrip.Smoothed;
            if (copies == 1 || part.Copies == 0 || part.Timeouts > 0 || from >= overdue + _roundTrip.Timeout()) return Never;
            return part.Copies < copies ? from : Math.Max(from, overdue);
        }

        /// <summary>Returns false once the packet is full.</summary>
        private bool TryChoose(ref Part part, ref int room, ref int chosen)
        {
            if (part.Acked || part.Chosen) return true;
            int size = 1 + ProtoSize.Message(Describe(part, _measured));
            if (size > room || chosen == MaxPartsPerPacket) return false;
            room -= size;
            chosen++;
            part.Chosen = true;
            return true;
        }

        private Message Describe(in Part part, Message wire)
        {
            ref WholeMessage whole = ref _outbox[part.Number];
            int size = whole.Payload.Count, offset = part.Fragment * Limits.FragmentSize;
            (wire.Number, wire.Kind, wire.Tick) = (part.Number, whole.Kind, whole.Tick);
            wire.Payload = whole.Payload.Slice(offset, Math.Min(size - offset, Limits.FragmentSize));
            (wire.Fragment, wire.Fragments) = ((uint)part.Fragment, size > Limits.FragmentSize ? (uint)Limits.Fragments(size) : 0);
            return wire;
        }

        private void Launch(ref Part part, ulong seq, long now)
        {
            if (part.Copies == 0) part.FirstSent = now;
            else if (ResendAt(part) <= now) TimedOut |= ++part.Timeouts >= MaxTimeouts;
            part.Copies++;
            (part.LastSent, part.LastSeq, part.Chosen) = (now, seq, false);
        }

        /// <summary>A message, or one fragment of it.</summary>
        private struct Part
        {
            public ulong Number, LastSeq;
            public int Fragment, Timeouts;
            // The packets since it was last known to be lost. At 0 it is due.
            public int Copies;
            public long FirstSent, LastSent;
            public bool Acked, Chosen;
        }
    }
}
