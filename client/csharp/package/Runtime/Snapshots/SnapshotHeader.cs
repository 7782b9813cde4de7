using System;

namespace Rally.Snapshots
{
    /// <summary>What a snapshot says about its body.</summary>
    internal readonly struct SnapshotHeader
    {
        /// <summary>The most that a viewer is shown, at 8 bytes for each entity and its data.</summary>
        public const int MaxView = 256 << 10;

        private const int RevisionBits = 12;
        private const uint MaxRevision = (1 << RevisionBits) - 1;

        /// <summary>Orders the snapshots of an epoch. It is 0 for none.</summary>
        public readonly ulong Stamp;

        /// <summary>It is 0 for a full snapshot.</summary>
        public readonly ulong Base;

        public readonly uint Hash;

        /// <summary>Some changes were left out, so that Hash does not apply.</summary>
        public readonly bool Partial;

        public SnapshotHeader(Wire.Snapshot piece)
        {
            Stamp = Math.Min(piece.Tick, ulong.MaxValue >> RevisionBits) << RevisionBits | Math.Min(piece.Revision, MaxRevision);
            (Base, Hash, Partial) = (piece.BaseTick, piece.Hash, piece.Partial);
        }

        public ulong Tick => Stamp >> RevisionBits;

        public uint Revision => (uint)Stamp & MaxRevision;

        public bool IsSame(in SnapshotHeader other) => Stamp == other.Stamp && Base == other.Base && Hash == other.Hash && Partial == other.Partial;
    }
}
