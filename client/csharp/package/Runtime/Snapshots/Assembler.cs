using System;
using Rally.Base;
using Rally.Reliable;
using static Rally.Base.Durations;

namespace Rally.Snapshots
{
    /// <summary>Joins the fragments of one link's snapshots.</summary>
    internal sealed class Assembler
    {
        private const int MaxFragments = 2 * SnapshotHeader.MaxView / Limits.FragmentSize + 1;
        private const long Timeout = 2 * Second;

        // So many snapshots can be incomplete at once. A further one evicts the oldest.
        private readonly Assembly[] _assemblies = { new Assembly(), new Assembly(), new Assembly(), new Assembly() };

        public enum Outcome
        {
            Incomplete,
            Complete,
            Malformed,
        }

        public void Clear() => DropUpTo(ulong.MaxValue);

        /// <summary>A complete body is valid until the next call, and may be the piece's own.</summary>
        public Outcome Add(Wire.Snapshot piece, long now, out ArraySegment<byte> body)
        {
            body = piece.Body;
            if (piece.Fragments <= 1 && piece.Fragment == 0) return Outcome.Complete;
            bool last = piece.Fragment == piece.Fragments - 1;
            if (piece.Fragment >= piece.Fragments || piece.Fragments > MaxFragments) return Outcome.Malformed;
            if (last ? body.Count > Limits.FragmentSize : body.Count != Limits.FragmentSize) return Outcome.Malformed;

            var header = new SnapshotHeader(piece);
            Assembly? found = Find(header, (int)piece.Fragments, now);
            if (found == null) return Outcome.Incomplete;
            if (!found.Header.IsSame(header) || found.Fragments != piece.Fragments) return Outcome.Malformed;
            if (found.Arrived[piece.Fragment]) return Outcome.Incomplete;

            int offset = (int)piece.Fragment * Limits.FragmentSize;
            body.AsSpan().CopyTo(found.Body.Array.AsSpan(offset));
            if (last) found.Body.Length = offset + body.Count;
            found.Arrived[piece.Fragment] = true;
            if (--found.Missing > 0) return Outcome.Incomplete;

            body = found.Body.Segment;
            DropUpTo(header.Stamp);
            return Outcome.Complete;
        }

        /// <summary>Gives null for a snapshot older than all that there is room for.</summary>
        private Assembly? Find(in SnapshotHeader header, int fragments, long now)
        {
            Assembly oldest = _assemblies[0];
            foreach (Assembly one in _assemblies)
            {
                if (now - one.Started > Timeout) one.Header = default;
                if (one.Header.Stamp == header.Stamp) return one;
                if (one.Header.Stamp < oldest.Header.Stamp) oldest = one;
            }
            if (oldest.Header.Stamp > header.Stamp) return null;

            (oldest.Header, oldest.Started, oldest.Fragments, oldest.Missing, oldest.Body.Length) = (header, now, fragments, fragments, 0);
            oldest.Body.Extend(fragments * Limits.FragmentSize);
            Array.Clear(oldest.Arrived, 0, fragments);
            return oldest;
        }

        private void DropUpTo(ulong stamp)
        {
            foreach (Assembly one in _assemblies)
            {
                if (one.Header.Stamp <= stamp) one.Header = default;
            }
        }

        /// <summary>One whose stamp is 0 is free.</summary>
        private sealed class Assembly
        {
            public readonly ByteBuffer Body = new ByteBuffer();
            public readonly bool[] Arrived = new bool[MaxFragments];
            public SnapshotHeader Header;
            public long Started;
            public int Fragments, Missing;
        }
    }
}
