using System;
using Rally.Snapshots;

namespace Rally.Play
{
    /// <summary>Keeps the entities that the client may see, and knows what to tell the server of them.</summary>
    internal sealed class SnapshotStream
    {
        private readonly Assembler _assembler = new Assembler();
        private bool _isDelta;

        public ulong Epoch { get; private set; }

        /// <summary>It holds a state of this epoch, and its tick only rises.</summary>
        public SnapshotDecoder View { get; private set; } = new SnapshotDecoder();

        /// <summary>That of the newest snapshot applied from this link. The server keeps a link's bases to itself.</summary>
        public SnapshotHeader Ack { get; private set; }

        /// <summary>It is set from a snapshot that could not be applied until a full one is.</summary>
        public bool WantFull { get; private set; }

        public long Applied { get; private set; }

        public long Updates { get; private set; }

        public long Malformed { get; private set; }

        public long HashMismatches { get; private set; }

        public void NewEpoch(ulong epoch) => (Epoch, View) = (epoch, new SnapshotDecoder());

        public void NewLink(bool isDelta)
        {
            (Ack, WantFull, _isDelta) = (default, false, isDelta);
            _assembler.Clear();
            // A match that is asleep may have no later tick to show than the last link's.
            View.Reopen();
        }

        /// <summary>Takes a snapshot or a fragment of one, and tells whether the view has moved to its tick.</summary>
        public bool Receive(Wire.Snapshot piece, long now)
        {
            var header = new SnapshotHeader(piece);
            if (piece.Epoch != Epoch || !View.Wants(header) || (WantFull && header.Base != 0)) return false;
            Assembler.Outcome joined = _assembler.Add(piece, now, out ArraySegment<byte> body);
            if (joined == Assembler.Outcome.Malformed) Malformed++;
            if (joined != Assembler.Outcome.Complete) return false;

            SnapshotDecoder.Outcome outcome = View.Apply(header, body, _isDelta);
            if (outcome == SnapshotDecoder.Outcome.HashMismatch) HashMismatches++;
            WantFull = outcome != SnapshotDecoder.Outcome.Applied;
            if (WantFull) return false;
            Ack = header;
            Updates += View.Updates;
            Applied++;
            return true;
        }
    }
}
