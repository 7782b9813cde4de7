using System;
using Rally.Base;

namespace Rally.Snapshots
{
    /// <summary>Entities by rising id, in two arrays that are reused.</summary>
    internal sealed class EntityTable
    {
        private Row[] _rows = Array.Empty<Row>();

        /// <summary>The data of all, one after another.</summary>
        public ByteBuffer Bytes { get; } = new ByteBuffer();

        public int Count { get; private set; }

        public ref Row this[int index] => ref _rows[index];

        public ArraySegment<byte> Data(int index) => new ArraySegment<byte>(Bytes.Array, _rows[index].Offset, _rows[index].Length);

        public void Clear() => Count = Bytes.Length = 0;

        /// <summary>Adds an entity whose data is all of Bytes from an offset on.</summary>
        public void Add(uint id, int offset, uint hash = 0)
        {
            if (Count == _rows.Length) Array.Resize(ref _rows, 2 * Count + 16);
            _rows[Count++] = new Row { Id = id, Offset = offset, Length = Bytes.Length - offset, Hash = hash };
        }

        public void AddFrom(EntityTable other, int index)
        {
            ref Row row = ref other[index];
            Bytes.Add(other.Bytes.Array, row.Offset, row.Length);
            Add(row.Id, Bytes.Length - row.Length, row.Hash);
        }

        public void CopyFrom(EntityTable other)
        {
            if (_rows.Length < other.Count) _rows = new Row[other._rows.Length];
            Array.Copy(other._rows, _rows, other.Count);
            Count = other.Count;
            Bytes.Set(other.Bytes.Span);
        }

        /// <summary>Gives -1 for none.</summary>
        public int IndexOf(uint id)
        {
            int low = 0;
            for (int high = Count; low < high;)
            {
                int middle = (low + high) / 2;
                if (_rows[middle].Id < id) low = middle + 1;
                else high = middle;
            }
            return low < Count && _rows[low].Id == id ? low : -1;
        }

        /// <summary>Moves an index on to an id, in a walk by rising ids, and tells whether the entity is there.</summary>
        public bool Seek(ref int index, uint id)
        {
            while (index < Count && _rows[index].Id < id) index++;
            return index < Count && _rows[index].Id == id;
        }

        public struct Row
        {
            public uint Id;
            public int Offset, Length;
            // The entity's term in a snapshot's hash.
            public uint Hash;
        }
    }
}
