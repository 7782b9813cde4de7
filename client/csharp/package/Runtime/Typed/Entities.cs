using System.Collections;
using System.Collections.Generic;
using Rally.Snapshots;

namespace Rally.Typed
{
    /// <summary>Entities of one type with their ids, in the order of those. A foreach over them allocates only for their lists.</summary>
    public struct Entities<T> : IEnumerable<(uint Id, T Value)>, IEnumerator<(uint Id, T Value)> where T : struct, IEntity
    {
        private readonly Field _type;
        private readonly EntityTable _earlier, _later;
        private readonly double _fraction;
        private int _earlierAt, _next;

        internal Entities(Snapshot? earlier, Snapshot? later, double fraction)
        {
            _type = default(T).EntityType;
            (_earlier, _later) = (Snapshot.TypedOrEmpty(earlier, _type.Schema), Snapshot.TypedOrEmpty(later, _type.Schema));
            (_fraction, _earlierAt, _next) = (fraction, 0, 0);
            Current = default;
        }

        /// <inheritdoc/>
        public (uint Id, T Value) Current { readonly get; private set; }

        readonly object IEnumerator.Current => Current;

        /// <summary>Serves foreach.</summary>
        public readonly Entities<T> GetEnumerator() => this;

        /// <inheritdoc/>
        public bool MoveNext()
        {
            byte[] data = _later.Bytes.Array, earlierData = _earlier.Bytes.Array;
            while (_next < _later.Count)
            {
                ref EntityTable.Row row = ref _later[_next++];
                if (data[row.Offset] != _type.Place + 1) continue;
                PackedReader reader = PackedReader.At(data, row.Offset + 1);
                if (_earlier.Seek(ref _earlierAt, row.Id) && earlierData[_earlier[_earlierAt].Offset] == data[row.Offset])
                {
                    reader.BlendedFrom(earlierData, _earlier[_earlierAt].Offset + 1, _fraction);
                }
                Current = (row.Id, reader.Struct<T>(_type));
                return true;
            }
            return false;
        }

        /// <inheritdoc/>
        public void Reset() => _earlierAt = _next = 0;

        /// <inheritdoc/>
        public readonly void Dispose()
        {
        }

        readonly IEnumerator<(uint Id, T Value)> IEnumerable<(uint Id, T Value)>.GetEnumerator() => this;

        readonly IEnumerator IEnumerable.GetEnumerator() => this;
    }
}
