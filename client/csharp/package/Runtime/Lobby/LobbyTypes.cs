using System;
using System.Collections.Generic;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;
using Rally.Wire.Api;

namespace Rally
{
    /// <summary>Who a player is, and how it joins. The default is a guest with no name.</summary>
    public sealed class LobbyOptions
    {
        /// <summary>What the player wants to be called.</summary>
        public string Name { get; set; } = "";

        /// <summary>Gives a token from the studio's identity provider, each time that one is needed. It may be called on any thread.</summary>
        public Func<CancellationToken, Task<string>>? Jwt { get; set; }

        /// <summary>A <see cref="LobbyPlayer.Session"/> from an earlier run. With it, a guest is the same player again.</summary>
        public string Session { get; set; } = "";

        /// <summary>Only players with the same ones meet, such as a client's version.</summary>
        public IDictionary<string, string> Attributes { get; } = new Dictionary<string, string>();

        /// <summary>Round trips to regions, by their names.</summary>
        public IDictionary<string, TimeSpan> Latencies { get; } = new Dictionary<string, TimeSpan>();

        /// <summary>How each match is joined.</summary>
        public ClientOptions Client { get; set; } = new ClientOptions();

        /// <summary>Makes the calls, in place of a shared client. Its Timeout should be infinite, since a search is one long call.</summary>
        public HttpClient? Http { get; set; }
    }

    /// <summary>Who has signed in.</summary>
    public sealed class LobbyPlayer
    {
        internal LobbyPlayer(string id, string session) => (Id, Session) = (id, session);

        /// <summary>The player's id.</summary>
        public string Id { get; }

        /// <summary>A secret. Keep it for <see cref="LobbyOptions.Session"/>.</summary>
        public string Session { get; }
    }

    /// <summary>Players who queue together. Set <see cref="Size"/> to found a party, or <see cref="Code"/> to join one.</summary>
    public sealed class LobbyParty
    {
        /// <summary>How many players it waits for.</summary>
        public int Size { get; set; }

        /// <summary>The code from its founder.</summary>
        public string Code { get; set; } = "";

        /// <summary>Is told the code to pass on, and how many players have yet to come. In Unity and Godot, that is on the caller's thread.</summary>
        public Action<string, int>? Changed { get; set; }
    }

    /// <summary>A public room that has a seat free.</summary>
    public sealed class LobbyRoom
    {
        private readonly Room _wire;

        internal LobbyRoom(Room wire)
        {
            var labels = new Dictionary<string, string>();
            foreach (var label in wire.Labels.All()) labels[label.Key] = label.Value;
            (_wire, Labels) = (wire, labels);
        }

        /// <summary>For <see cref="RallyLobby.JoinPublicRoomAsync"/>.</summary>
        public string MatchId => _wire.MatchId;

        /// <summary>The queue whose game it plays.</summary>
        public string Queue => _wire.Queue;

        /// <summary>The game's name.</summary>
        public string Game => _wire.Game;

        /// <summary>The seats that are taken.</summary>
        public int Players => _wire.Players;

        /// <summary>All its seats.</summary>
        public int MaxSeats => _wire.MaxSeats;

        /// <summary>What the game says of it.</summary>
        public IReadOnlyDictionary<string, string> Labels { get; }
    }

    /// <summary>A seat that the player still holds.</summary>
    public sealed class LobbySeat
    {
        private readonly HeldSeat _wire;

        internal LobbySeat(HeldSeat wire)
        {
            var labels = new Dictionary<string, string>();
            foreach (var label in wire.Labels.All()) labels[label.Key] = label.Value;
            (_wire, Labels) = (wire, labels);
        }

        /// <summary>The match's id.</summary>
        public string MatchId => _wire.MatchId;

        /// <summary>The queue that it came from.</summary>
        public string Queue => _wire.Queue;

        /// <summary>The game's name.</summary>
        public string Game => _wire.Game;

        /// <summary>The room's code, if it has one.</summary>
        public string RoomCode => _wire.Code;

        /// <summary>What the game says of the match.</summary>
        public IReadOnlyDictionary<string, string> Labels { get; }

        internal string Token => _wire.Token;
    }
}
