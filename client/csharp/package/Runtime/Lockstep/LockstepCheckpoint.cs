using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;

namespace Rally
{
    /// <summary>The whole state of a lockstep match after a tick.</summary>
    public sealed class LockstepCheckpoint
    {
        private readonly Wire.LockstepCheckpoint _wire;

        internal LockstepCheckpoint(Wire.LockstepCheckpoint wire)
        {
            var labels = new Dictionary<string, string>();
            foreach (var label in wire.Labels.All()) labels[label.Key] = label.Value;
            (_wire, Labels, Params) = (wire, labels, Encoding.UTF8.GetString(wire.Params.AsSpan().ToArray()));
            Players = wire.Players.All().Select(player => new LockstepPlayer(player.Seat, player.PlayerId, player.Team, player.Connected, player.Data)).ToList();
        }

        /// <summary>The tick.</summary>
        public ulong Tick => _wire.Tick;

        /// <summary>What the game's Save gave on the server.</summary>
        public ReadOnlyMemory<byte> Save => _wire.Save;

        /// <summary>The version of the game that made the save. A copy of another version cannot follow the match.</summary>
        public int GameVersion => (int)_wire.GameVersion;

        /// <summary>The match's seed.</summary>
        public ulong Seed => _wire.Seed;

        /// <summary>The JSON that the match was created with.</summary>
        public string Params { get; }

        /// <summary>The number of seats.</summary>
        public int MaxSeats => (int)_wire.MaxSeats;

        /// <summary>Those who have joined and not left.</summary>
        public IReadOnlyList<LockstepPlayer> Players { get; }

        /// <summary>The match's labels.</summary>
        public IReadOnlyDictionary<string, string> Labels { get; }

        /// <summary>The id of the game's latest call to the outside world.</summary>
        public ulong LastCall => _wire.LastCall;
    }
}
