using System;
using Rally.Base;
using Rally.Wire;

namespace Rally.Reliable
{
    /// <summary>Turns fragments, repeats and early arrivals into each message once, in order. It holds at most a window's worth.</summary>
    internal sealed class Inbox
    {
        private const int MaxFragments = (Limits.MaxMessage + Limits.FragmentSize - 1) / Limits.FragmentSize;

        // By number, modulo the window.
        private readonly Slot[] _slots = new Slot[Limits.WindowMessages];
        // No message counts for more here than at the sender, so one that is within the sender's window always fits.
        private int _bytes;

        /// <summary>The last message that was taken.</summary>
        public ulong Position { get; private set; }

        /// <summary>Forgets everything, and expects the message of a number next.</summary>
        public void Reset(ulong next)
        {
            for (int i = 0; i < _slots.Length; i++) Payloads.Return(Vacate(ref _slots[i]).Payload);
            Position = next - 1;
        }

        /// <summary>Frees early and incomplete messages, which the peer sends again on its next link.</summary>
        public void DropWaiting()
        {
            bool inTurn = true;
            for (ulong ahead = 1; ahead <= Limits.WindowMessages; ahead++)
            {
                ref Slot slot = ref SlotOf(Position + ahead);
                inTurn &= slot.IsComplete;
                if (!inTurn) Payloads.Return(Vacate(ref slot).Payload);
            }
        }

        /// <summary>Copies an envelope's messages. Unless all were kept, the envelope must not be acknowledged.</summary>
        public bool Accept(Repeated<Message> messages)
        {
            if (messages.Count > 0 && messages[0].Number == 0) return false;
            bool keptAll = true;
            ulong number = 0;
            for (int i = 0; i < messages.Count; i++)
            {
                number = messages[i].Number != 0 ? messages[i].Number : number + 1;
                keptAll &= Accept(number, messages[i]);
            }
            return keptAll;
        }

        public bool TryTake(out WholeMessage message)
        {
            ref Slot slot = ref SlotOf(Position + 1);
            bool ready = slot.IsComplete;
            message = ready ? Vacate(ref slot) : default;
            if (ready) Position++;
            return ready;
        }

        private bool Accept(ulong number, Message piece)
        {
            if (!IsWellCut(piece)) return false;
            if (number <= Position) return true;
            if (number - Position > Limits.WindowMessages) return false;

            ref Slot slot = ref SlotOf(number);
            int fragments = Math.Max((int)piece.Fragments, 1), index = (int)piece.Fragment;
            if (slot.Fragments == 0)
            {
                if (!Charge(ref slot, (fragments - 1) * Limits.FragmentSize)) return false;
                (slot.Kind, slot.Tick, slot.Fragments, slot.Missing) = (piece.Kind, piece.Tick, fragments, fragments);
                slot.Buffer = Payloads.Rent(fragments == 1 ? piece.Payload.Count : fragments * Limits.FragmentSize).Array;
            }
            if (slot.Fragments != fragments) return false;

            ref ulong arrived = ref index < 64 ? ref slot.FirstArrived : ref slot.LaterArrived;
            ulong bit = 1UL << (index % 64);
            if ((arrived & bit) != 0) return true;
            if (index == fragments - 1 && !Charge(ref slot, piece.Payload.Count))
            {
                // Its buffer fits this payload alone.
                if (fragments == 1) Payloads.Return(Vacate(ref slot).Payload);
                return false;
            }
            piece.Payload.AsSpan().CopyTo(slot.Buffer.AsSpan(index * Limits.FragmentSize));
            arrived |= bit;
            slot.Missing--;
            return true;
        }

        private static bool IsWellCut(Message piece)
        {
            int size = piece.Payload.Count;
            if (piece.Fragments == 0) return piece.Fragment == 0 && size <= Limits.FragmentSize;
            if (piece.Fragments == 1 || piece.Fragments > MaxFragments || piece.Fragment >= piece.Fragments) return false;
            if (piece.Fragment < piece.Fragments - 1) return size == Limits.FragmentSize;
            return size > 0 && size <= Limits.FragmentSize && piece.Fragment * Limits.FragmentSize + size <= Limits.MaxMessage;
        }

        private ref Slot SlotOf(ulong number) => ref _slots[number % Limits.WindowMessages];

        private bool Charge(ref Slot slot, int size)
        {
            if (_bytes + size > Limits.WindowBytes) return false;
            _bytes += size;
            slot.Length += size;
            return true;
        }

        private WholeMessage Vacate(ref Slot slot)
        {
            var message = new WholeMessage(slot.Kind, slot.Tick, slot.Buffer == null ? default : new ArraySegment<byte>(slot.Buffer, 0, slot.Length));
            _bytes -= slot.Length;
            slot = default;
            return message;
        }

        /// <summary>A message, or with no Fragments, none.</summary>
        private struct Slot
        {
            public MessageKind Kind;
            public ulong Tick;
            public byte[]? Buffer;
            // It covers every fragment but the last, and that too once it has come.
            public int Length;
            public int Fragments, Missing;
            // A bit for each fragment.
            public ulong FirstArrived, LaterArrived;

            public readonly bool IsComplete => Fragments > 0 && Missing == 0;
        }
    }
}
