using System;
using Rally.Wire;

namespace Rally.Snapshots
{
    /// <summary>Holds a viewer's entities within one epoch.</summary>
    internal sealed class SnapshotDecoder
    {
        private readonly Merger _merger = new Merger();
        private readonly Transfers _transfers = new Transfers();
        private readonly DeltaReader _deltas;
        private SnapshotHeader _last;
        private bool _reopened;

        public SnapshotDecoder() => _deltas = new DeltaReader(_merger, _transfers);

        /// <summary>After any but the first two, ask for a full snapshot.</summary>
        public enum Outcome
        {
            Applied,
            Stale,
            UnknownBase,
            Malformed,
            HashMismatch,
        }

        /// <summary>That of the newest snapshot applied, or 0.</summary>
        public ulong Tick => _last.Tick;

        /// <summary>It is valid until the next Apply.</summary>
        public EntityTable Entities => _merger.Held;

        /// <summary>The entities that the snapshot just applied added or changed.</summary>
        public int Updates => _merger.Updates;

        /// <summary>For a new link, whose first snapshot may be of the very tick that is held.</summary>
        public void Reopen() => _reopened = true;

        public bool Wants(in SnapshotHeader header) => header.Tick != 0 && (header.Stamp > _last.Stamp || (_reopened && header.Tick == Tick));

        /// <summary>Unless the snapshot is applied, the entities stay as they were.</summary>
        public Outcome Apply(in SnapshotHeader header, ArraySegment<byte> body, bool isDelta)
        {
            if (!Wants(header)) return Outcome.Stale;
            if (header.Base > Tick) return Outcome.UnknownBase;
            if (header.Base == 0) _transfers.Clear();

            _merger.Begin(replaces: header.Base == 0);
            if (body.Count > 0 && !(isDelta ? _deltas.TryRead(body) : TryReadWhole(body))) return Outcome.Malformed;
            if (_merger.Finish() != header.Hash && !header.Partial) return Outcome.HashMismatch;
            _merger.Commit();
            (_last, _reopened) = (header, false);
            return Outcome.Applied;
        }

        /// <summary>Reads the format of a node that has no deltas.</summary>
        private bool TryReadWhole(ArraySegment<byte> body)
        {
            var reader = new ProtoReader(body);
            uint id = 0;
            for (bool first = true; reader.Left > 0; first = false)
            {
                ulong gap = reader.Varint(), lengthAndOne = reader.Varint();
                if (gap > uint.MaxValue - id || (gap == 0 && !first)) return false;
                id += (uint)gap;
                if (lengthAndOne == 0) _merger.Remove(id);
                else if (!_merger.Put(id, reader.Take(lengthAndOne - 1))) return false;
            }
            return !reader.Failed;
        }
    }
}
