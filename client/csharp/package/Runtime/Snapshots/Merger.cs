using System;
using Rally.Base;

namespace Rally.Snapshots
{
    /// <summary>Makes a viewer's next entities from its last, and a body's records by rising id.</summary>
    internal sealed class Merger
    {
        // Removals may lag behind additions while snapshots are partial.
        private const int MaxHeld = 4 * SnapshotHeader.MaxView;

        private EntityTable _next = new EntityTable();
        // The first of Held that no record has reached.
        private int _at;
        // Counted as a view is. It covers _next, and the rest of Held unless that is being replaced.
        private int _size;

        /// <summary>It changes only in Commit.</summary>
        public EntityTable Held { get; private set; } = new EntityTable();

        /// <summary>An entity for which there is no record is gone.</summary>
        public bool Replaces { get; private set; }

        /// <summary>The entities that were added or changed since Begin.</summary>
        public int Updates { get; private set; }

        public void Begin(bool replaces)
        {
            _next.Clear();
            (_at, Replaces, Updates, _size) = (0, replaces, 0, replaces ? 0 : Held.Bytes.Length + 8 * Held.Count);
        }

        /// <summary>Moves on to an id, and gives the data that the viewer has for it.</summary>
        public bool TryGetHeld(uint id, out ArraySegment<byte> data)
        {
            while (_at < Held.Count && Held[_at].Id < id) Pass();
            bool found = _at < Held.Count && Held[_at].Id == id;
            data = found ? Held.Data(_at) : default;
            return found;
        }

        public void Remove(uint id)
        {
            if (TryGetHeld(id, out ArraySegment<byte> old)) Drop(old);
        }

        /// <summary>Copies the data, and returns false if the viewer would hold too much.</summary>
        public bool Put(uint id, ArraySegment<byte> data)
        {
            ReadOnlySpan<byte> bytes = data.AsSpan();
            bool held = TryGetHeld(id, out ArraySegment<byte> old);
            if (!held || !bytes.SequenceEqual(old.AsSpan())) Updates++;
            if (held) Drop(old);

            _next.Bytes.Add(data.Array!, data.Offset, data.Count);
            _next.Add(id, _next.Bytes.Length - data.Count, Crc32C.Of(bytes, id));
            _size += data.Count + 8;
            return _size <= MaxHeld;
        }

        /// <summary>Returns the hash of the result.</summary>
        public uint Finish()
        {
            while (_at < Held.Count) Pass();
            uint hash = 0;
            for (int i = 0; i < _next.Count; i++) hash += _next[i].Hash;
            return hash;
        }

        public void Commit() => (Held, _next) = (_next, Held);

        private void Pass()
        {
            if (!Replaces) _next.AddFrom(Held, _at);
            _at++;
        }

        private void Drop(ArraySegment<byte> old)
        {
            if (!Replaces) _size -= old.Count + 8;
            _at++;
        }
    }
}
