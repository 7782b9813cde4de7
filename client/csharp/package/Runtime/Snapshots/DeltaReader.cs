using System;
using System.Collections.Generic;
using Rally.Base;

namespace Rally.Snapshots
{
    /// <summary>Reads bodies in the delta format of docs/protocol.md.</summary>
    internal sealed class DeltaReader
    {
        private const uint OpRepeat = 0, OpNewShape = 1, OpWhole = 2, OpRemove = 3, OpPieces = 4, OpFirstShape = 5;
        // The orders of the Exp-Golomb numbers.
        private const int OrderCount = 3, OrderLength = 4, OrderFirstGap = 6, OrderGap = 3;
        private const int IdOrderBits = 5, MaxNamedShapes = 32, FirstWidth = 8;
        private const uint MaxView = SnapshotHeader.MaxView;

        private readonly Merger _merger;
        private readonly Transfers _transfers;
        private readonly BitReader _bits = new BitReader();
        private readonly ByteBuffer _patched = new ByteBuffer();
        // The spans of all the body's shapes.
        private readonly Ring<Stretch> _spans = new Ring<Stretch>();
        private readonly List<Shape> _shapes = new List<Shape>();
        // That of the last patch.
        private Shape _shape;
        private uint _op;
        private int _width;

        public DeltaReader(Merger merger, Transfers transfers) => (_merger, _transfers) = (merger, transfers);

        public bool TryRead(ArraySegment<byte> body)
        {
            _bits.Reset(body);
            _spans.Clear();
            _shapes.Clear();
            (_op, _width) = (OpWhole, FirstWidth);

            // A record takes two bits at least.
            uint records = _bits.Number(OrderCount, 4 * (uint)body.Count) + 1;
            int idOrder = (int)_bits.Read(IdOrderBits);
            for (ulong id = 0; records > 0 && !_bits.Failed; records--, id++)
            {
                id += _bits.Number(idOrder, uint.MaxValue);
                if (id > uint.MaxValue || !Record((uint)id)) return false;
            }
            return _bits.IsDone;
        }

        private bool Record(uint id)
        {
            uint op = _bits.Number(0, OpFirstShape + (uint)_shapes.Count - 1);
            if (op != OpRepeat) _op = op;
            if (op == OpNewShape) DefineShape();
            else if (op >= OpFirstShape) _shape = _shapes[(int)(op - OpFirstShape)];

            if (_op == OpPieces)
            {
                bool complete = _transfers.Read(id, _bits, out ArraySegment<byte> data);
                return !_merger.Replaces && (!complete || _merger.Put(id, data));
            }
            _transfers.Forget(id);
            switch (_op)
            {
                case OpRemove:
                    _merger.Remove(id);
                    return true;
                case OpWhole:
                    return _merger.Put(id, _bits.Aligned((int)_bits.Number(OrderLength, MaxView)));
                default:
                    return Patch(id);
            }
        }

        private void DefineShape()
        {
            _shape = new Shape { First = _spans.Count };
            for (uint count = _bits.Number(0, MaxView) + 1; count > 0 && _shape.End <= MaxView && !_bits.Failed; count--)
            {
                int offset = _shape.End + (int)_bits.Number(_shape.Count == 0 ? OrderFirstGap : OrderGap, MaxView);
                int size = (int)_bits.Number(0, MaxView) + 1;
                bool isCounter = size >= 2 && size <= 4 && _bits.Read(1) == 1;
                _spans.Push(new Stretch { Offset = offset, Size = size, IsCounter = isCounter });
                _shape.Count++;
                _shape.End = offset + size;
                _shape.HasCounter |= isCounter;
            }
            if (_shapes.Count < MaxNamedShapes) _shapes.Add(_shape);
        }

        private bool Patch(uint id)
        {
            if (!_merger.TryGetHeld(id, out ArraySegment<byte> held) || _bits.Failed || _merger.Replaces || _shape.End > held.Count) return false;
            if (_shape.HasCounter)
            {
                int step = (int)_bits.Number(0, 64);
                _width += (step >> 1) ^ -(step & 1);
                if (_width < 1 || _width > 32) return false;
            }

            _patched.Length = 0;
            _patched.Add(held.Array!, held.Offset, held.Count);
            for (int i = 0; i < _shape.Count; i++)
            {
                ref Stretch span = ref _spans[_shape.First + i];
                if (span.IsCounter) MoveCounter(_patched.Array, span.Offset, span.Size);
                else for (int at = 0; at < span.Size; at++) _patched.Array[span.Offset + at] = (byte)_bits.Read(8);
            }
            return _merger.Put(id, _patched.Segment);
        }

        /// <summary>Gives a counter the value nearest to its old one that has the low bits which were sent.</summary>
        private void MoveCounter(byte[] data, int offset, int size)
        {
            uint value = 0;
            for (int i = 0; i < size; i++) value |= (uint)data[offset + i] << (8 * i);
            int width = Math.Min(_width, 8 * size), unused = 32 - width;
            value += (uint)((int)((uint)_bits.Read(width) - value << unused) >> unused);
            for (int i = 0; i < size; i++) data[offset + i] = (byte)(value >> (8 * i));
        }

        private struct Stretch
        {
            public int Offset, Size;
            public bool IsCounter;
        }

        private struct Shape
        {
            public int First, Count;
            // Where its last span ends.
            public int End;
            public bool HasCounter;
        }
    }
}
