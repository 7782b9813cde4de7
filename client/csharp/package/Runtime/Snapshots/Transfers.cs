using System;
using System.Collections.Generic;
using Rally.Base;

namespace Rally.Snapshots
{
    /// <summary>Gathers the entities that come in pieces. One that is complete stays, to tell the repeats of its pieces.</summary>
    internal sealed class Transfers
    {
        private const int PieceSize = 224;
        private const int MaxKept = 8;
        private const int OrderLength = 4, OrderIndex = 4;

        // The one that last had a piece is first.
        private readonly List<Transfer> _kept = new List<Transfer>();
        private readonly Stack<Transfer> _spare = new Stack<Transfer>();
        private readonly List<int> _indexes = new List<int>();

        public void Clear()
        {
            while (_kept.Count > 0) Drop(0);
        }

        public void Forget(uint id)
        {
            int index = IndexOf(id);
            if (index >= 0) Drop(index);
        }

        /// <summary>Reads a record of pieces, and gives the entity's data if that completes it.</summary>
        public bool Read(uint id, BitReader bits, out ArraySegment<byte> data)
        {
            data = default;
            int tag = (int)bits.Read(16), length = (int)bits.Number(OrderLength, SnapshotHeader.MaxView) + 1;
            int total = (length + PieceSize - 1) / PieceSize, next = 0;
            _indexes.Clear();
            for (uint count = bits.Number(0, (uint)total - 1) + 1; count > 0; count--)
            {
                next += (int)bits.Number(_indexes.Count == 0 ? OrderIndex : 0, (uint)total);
                _indexes.Add(next++);
            }
            bits.Failed |= next > total;
            if (bits.Failed) return false;

            Transfer transfer = Open(id, tag, length, total);
            bool wasComplete = transfer.Missing == 0;
            foreach (int index in _indexes)
            {
                ArraySegment<byte> piece = bits.Aligned(Math.Min(PieceSize, length - index * PieceSize));
                if (bits.Failed || transfer.Arrived[index]) continue;
                piece.CopyTo(transfer.Data.Array, index * PieceSize);
                transfer.Arrived[index] = true;
                transfer.Missing--;
            }
            data = transfer.Data.Segment;
            return !wasComplete && transfer.Missing == 0;
        }

        private Transfer Open(uint id, int tag, int length, int total)
        {
            int index = IndexOf(id);
            Transfer transfer;
            if (index >= 0 && _kept[index].Tag == tag && _kept[index].Data.Length == length)
            {
                transfer = _kept[index];
                _kept.RemoveAt(index);
            }
            else
            {
                Forget(id);
                if (_kept.Count == MaxKept) MakeRoom();
                transfer = _spare.Count > 0 ? _spare.Pop() : new Transfer();
                (transfer.Id, transfer.Tag, transfer.Missing, transfer.Data.Length) = (id, tag, total, 0);
                transfer.Data.Extend(length);
                Array.Clear(transfer.Arrived, 0, total);
            }
            _kept.Insert(0, transfer);
            return transfer;
        }

        // One that is complete goes first. Only a server that breaks its limit can push out another.
        private void MakeRoom()
        {
            int complete = _kept.FindLastIndex(transfer => transfer.Missing == 0);
            Drop(complete >= 0 ? complete : MaxKept - 1);
        }

        private int IndexOf(uint id)
        {
            int index = _kept.Count - 1;
            while (index >= 0 && _kept[index].Id != id) index--;
            return index;
        }

        private void Drop(int index)
        {
            _spare.Push(_kept[index]);
            _kept.RemoveAt(index);
        }

        private sealed class Transfer
        {
            public readonly ByteBuffer Data = new ByteBuffer();
            public readonly bool[] Arrived = new bool[SnapshotHeader.MaxView / PieceSize + 1];
            public uint Id;
            public int Tag, Missing;
        }
    }
}
