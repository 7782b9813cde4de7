using System;
using System.Collections;
using System.Collections.Generic;
using Rally.Snapshots;

namespace Rally.Typed
{
    /// <summary>What has become of an entity between two snapshots.</summary>
    public enum EntityChange
    {
        /// <summary>It has come into view.</summary>
        Added,
        /// <summary>A field has changed.</summary>
        Changed,
        /// <summary>It is gone, or out of view. Its value is the last that was seen.</summary>
        Removed,
    }

    /// <summary>The entities of one type that differ between two snapshots, by rising id.</summary>
    public struct EntityChanges<T> : IEnumerable<(EntityChange Change, uint Id, T Value)>, IEnumerator<(EntityChange Change, uint Id, T Value)>
        where T : struct, IEntity
    {
        private readonly Field _type;
        private readonly EntityTable _earlier, _later;
        private int _earlierAt, _laterAt;

        internal EntityChanges(Snapshot? earlier, Snapshot later)
        {
            _type = default(T).EntityType;
            (_earlier, _later, _earlierAt, _laterAt) = (Snapshot.TypedOrEmpty(earlier, _type.Schema), Snapshot.TypedOrEmpty(later, _type.Schema), 0, 0);
            Current = default;
        }

        /// <inheritdoc/>
        public (EntityChange Change, uint Id, T Value) Current { readonly get; private set; }

        readonly object IEnumerator.Current => Current;

        /// <summary>Serves foreach.</summary>
        public readonly EntityChanges<T> GetEnumerator() => this;

        /// <inheritdoc/>
        public bool MoveNext()
        {
            while (true)
            {
                long was = NextId(_earlier, ref _earlierAt), now = NextId(_later, ref _laterAt);
                if (was < now) return Yield(EntityChange.Removed, _earlier, _earlierAt++);
                if (now < was) return Yield(EntityChange.Added, _later, _laterAt++);
                if (now == long.MaxValue) return false;
                if (!_earlier.Data(_earlierAt++).AsSpan().SequenceEqual(_later.Data(_laterAt++).AsSpan())) return Yield(EntityChange.Changed, _later, _laterAt - 1);
            }
        }

        /// <inheritdoc/>
        public void Reset() => _earlierAt = _laterAt = 0;

        /// <inheritdoc/>
        public readonly void Dispose()
        {
        }

        readonly IEnumerator<(EntityChange Change, uint Id, T Value)> IEnumerable<(EntityChange Change, uint Id, T Value)>.GetEnumerator() => this;

        readonly IEnumerator IEnumerable.GetEnumerator() => this;

        /// <summary>Moves on to an entity of the type. Past the last, the id is above any.</summary>
        private readonly long NextId(EntityTable table, ref int at)
        {
            while (at < table.Count && table.Bytes.Array[table[at].Offset] != _type.Place + 1) at++;
            return at < table.Count ? table[at].Id : long.MaxValue;
        }

        private bool Yield(EntityChange change, EntityTable table, int index)
        {
            Current = (change, table[index].Id, PackedReader.At(table.Bytes.Array, table[index].Offset + 1).Struct<T>(_type));
            return true;
        }
    }
}
