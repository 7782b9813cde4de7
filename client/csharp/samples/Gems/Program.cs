using System;
using System.Threading;
using System.Threading.Tasks;
using Rally;
using Rally.Games.Gems;

namespace Gems
{
    /// <summary>Plays the game that `rally new` makes, in a terminal.</summary>
    internal static class Program
    {
        private const uint BoardId = 999;

        private static async Task<int> Main(string[] args)
        {
            if (args.Length is not (1 or 2))
            {
                Console.Error.WriteLine("Give the lobby's URL, which `go run . dev` prints, and for a private room its code.");
                return 2;
            }
            try
            {
                var lobby = new RallyLobby(args[0], new LobbyOptions { Name = "C#" });
                using RallyClient client = args.Length == 2 ? await lobby.JoinRoomAsync(args[1]) : await lobby.FindMatchAsync("gems");
                Play(client, Console.IsInputRedirected ? new Autopilot() : new Terminal());
                await client.LeaveAsync();
                return 0;
            }
            catch (Exception error) when (error is LobbyException or RallyException or ArgumentException)
            {
                Console.Error.WriteLine(error.Message);
                return 1;
            }
        }

        private static void Play(RallyClient client, IPlayer player)
        {
            Board board = default;
            InputStep<Ship, Stick> step = (ref Ship ship, in Stick stick) => Movement.Move(ref ship, stick, board.Speed);
            client.On<Scored>(scored =>
            {
                if (scored.Seat == client.Info.Seat) player.Scored(scored.Points);
            });

            for (; !player.HasQuit && !client.Status.IsFinal; Thread.Sleep(16))
            {
                client.Poll();
                if (client.Snapshot?.TryGet(BoardId, out board) != true) continue;
                if (!client.TryPredict((uint)client.Info.Seat, step, out Ship own)) continue;
                player.Show(client, board, own);
                client.SetInput(player.Steer(client, own));
            }
        }
    }

    internal interface IPlayer
    {
        bool HasQuit { get; }

        void Scored(int points);

        void Show(RallyClient client, Board board, Ship own);

        Stick Steer(RallyClient client, Ship own);
    }
}
