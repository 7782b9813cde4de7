using Rally.Wire;

namespace Rally
{
    /// <summary>The match, and a client's place in it.</summary>
    public sealed class MatchInfo
    {
        private readonly Welcome _welcome;

        internal MatchInfo(Welcome welcome, TransportKind transport) => (_welcome, Transport) = (welcome, transport);

        /// <summary>The match's id.</summary>
        public string MatchId => _welcome.MatchId;

        /// <summary>The game's name.</summary>
        public string Game => _welcome.Game;

        /// <summary>The game's version on the server, which a live upgrade raises.</summary>
        public int GameVersion => (int)_welcome.GameVersion;

        /// <summary>Ticks a second.</summary>
        public int TickRate => (int)_welcome.TickRate;

        /// <summary>Snapshots a second, on a good link.</summary>
        public int SnapshotRate => (int)_welcome.SnapshotRate;

        /// <summary>The match sends frames in place of snapshots, for a <see cref="Lockstep"/>.</summary>
        public bool IsLockstep => _welcome.Lockstep;

        /// <summary>The player's id.</summary>
        public string PlayerId => _welcome.PlayerId;

        /// <summary>The client only watches.</summary>
        public bool IsSpectator => _welcome.Spectator;

        /// <summary>The player's seat, from 0, or -1 for a spectator.</summary>
        public int Seat => IsSpectator ? -1 : (int)_welcome.Seat;

        /// <summary>The player's team.</summary>
        public int Team => (int)_welcome.Team;

        /// <summary>The node that runs the match.</summary>
        public string Node => _welcome.Node;

        /// <summary>It rises when the match moves to another node.</summary>
        public ulong Epoch => _welcome.Epoch;

        /// <summary>That of the newest link.</summary>
        public TransportKind Transport { get; }
    }
}
