using System;
using System.Collections.Generic;
using System.Threading;
using System.Threading.Tasks;
using static Rally.Driver.Words;

namespace Rally.Driver
{
    /// <summary>One name of the line protocol, which may have one client after another.</summary>
    internal sealed class Player
    {
        private readonly Action<string> _say;
        private RallyLobby? _lobby;
        private CancellationTokenSource? _search;
        private Task<RallyClient>? _joining;
        private Seat? _seat;

        public Player(Action<string> say) => _say = say;

        public void Obey(string verb, string[] words)
        {
            switch (verb)
            {
                case "join": _joining = RallyClient.JoinAsync(words[2], new ClientOptions { GiveUpAfter = TimeSpan.FromMilliseconds(int.Parse(words[1])) }); break;
                case "lobby": _lobby = new RallyLobby(words[0], new LobbyOptions { Name = Text(words[1]) }); break;
                case "find": _joining = _lobby!.FindMatchAsync(words[0], (_search = new CancellationTokenSource()).Token); break;
                case "cancel": _search!.Cancel(); break;
                case "create": _joining = _lobby!.CreateRoomAsync(words[0]); break;
                case "enter": _joining = _lobby!.JoinRoomAsync(words[0]); break;
                case "rejoin": _joining = RejoinAsync(_lobby!); break;
                default: _seat!.Obey(verb, words); break;
            }
        }

        public void Poll()
        {
            if (_joining is { IsCompleted: true } joined)
            {
                _joining = null;
                _say(Outcome(joined));
            }
            _seat?.Poll();
        }

        private static async Task<RallyClient> RejoinAsync(RallyLobby lobby)
        {
            IReadOnlyList<LobbySeat> seats = await lobby.ListSeatsAsync();
            return seats.Count > 0 ? await lobby.ResumeAsync(seats[0]) : throw new KeyNotFoundException();
        }

        private string Outcome(Task<RallyClient> joined)
        {
            try
            {
                RallyClient client = joined.GetAwaiter().GetResult();
                _seat = new Seat(client, _say);
                MatchInfo info = client.Info;
                return $"joined {info.MatchId} {Hex(info.PlayerId)} {info.Seat} {info.Team} {OrDash(client.RoomCode)}";
            }
            catch (RallyException error) { return Failure(error); }
            catch (LobbyException error) { return $"failed {Name(error.Error)} -"; }
            catch (OperationCanceledException) { return "failed aborted -"; }
            catch (KeyNotFoundException) { return "failed notFound -"; }
        }
    }
}
