using System;
using System.Diagnostics;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;
using Rally.Platform;
using static Rally.Tests.Check;

namespace Rally.Tests
{
    /// <summary>Tests on real sockets, which e2e/csharp_test.go runs with a node's lobby and a token for its game of probe.</summary>
    internal static class Live
    {
        private static readonly string Url = Environment.GetEnvironmentVariable("LOBBY")!, Token = Environment.GetEnvironmentVariable("TOKEN")!;

        public static void ALargeCommandComesBackOnEachTransport()
        {
            foreach (TransportKind transport in new[] { TransportKind.Udp, TransportKind.WebSocket })
            {
                using RallyClient client = Await(RallyClient.JoinAsync(Token, new ClientOptions { Transport = transport }));
                var command = new byte[64 << 10];
                new Random(1).NextBytes(command);
                ExpectEcho(client, command);
                Same(client.Info.Transport, transport);
            }
        }

        public static void ANameIsReachedByWhicheverOfItsAddressesAnswers()
        {
            int port = int.Parse(Transport.SeatToken.Parse(Token)!.Endpoints[0].Udp.Split(':')[1]);
            using var silent = new UdpClient(new IPEndPoint(IPAddress.Parse("127.0.0.2"), port));
            // Nothing listens on the second and third.
            var network = new SystemNetwork { Resolve = _ => new[] { "127.0.0.2", "::1", "127.0.0.3", "127.0.0.1" }.Select(IPAddress.Parse).ToArray() };
            using RallyClient client = Await(RallyClient.JoinAsync(Token, new ClientOptions { Transport = TransportKind.Udp, Network = network }));
            ExpectEcho(client, new byte[] { 1 });
            That(silent.Available > 0, "the silent address was tried first");
            Same(network.LastHeard, IPAddress.Loopback);
        }

        public static void AClosedPortFailsADialAtOnceAndLeadsToTheWebSocket()
        {
            var network = new SystemNetwork { Resolve = _ => new[] { IPAddress.Parse("127.0.0.3") } };
            var once = new ClientOptions { Transport = TransportKind.Udp, Network = network, MaxAttempts = 1 };
            That(Throws<RallyException>(() => Await(RallyClient.JoinAsync(Token, once))).Message.Contains("the port is closed"), "the cause is named");
            using RallyClient client = Await(RallyClient.JoinAsync(Token, new ClientOptions { Network = network, WebSocketAfter = TimeSpan.FromMilliseconds(100) }));
            Same(client.Info.Transport, TransportKind.WebSocket);
        }

        public static void ALobbysFailuresComeByName()
        {
            LobbyError Failure(string url, Func<RallyLobby, Task<RallyClient>> call) => Throws<LobbyException>(() => Await(call(new RallyLobby(url)))).Error;
            Same(Failure(Url, lobby => lobby.JoinRoomAsync("k7m 4xd")), LobbyError.NotFound);
            Same(Failure(Url, lobby => lobby.FindMatchAsync("shut")), LobbyError.Invalid);
            Same(Failure(Environment.GetEnvironmentVariable("NO_LOBBY")!, lobby => lobby.FindMatchAsync("pairs")), LobbyError.NoLobby);
            Throws<ArgumentException>(() => _ = new RallyLobby("play.example.com"));
        }

        public static void RoomsAreFoundByCodeAndListAndAfterARestart()
        {
            // The first URL's port is closed.
            RallyLobby Guest(string session = "") => new RallyLobby($"{Url.Replace("127.0.0.1", "127.0.0.3")}, {Url}", new LobbyOptions { Session = session, Attributes = { ["run"] = Token[^20..] } });
            RallyLobby ann = Guest();
            using RallyClient host = Await(ann.CreatePublicRoomAsync("pairs"));
            Until(() => Await(Guest().ListRoomsAsync()).Any(room => room.MatchId == host.Info.MatchId));
            using RallyClient friend = Await(Guest().JoinRoomAsync(host.RoomCode.ToLowerInvariant()));
            Same(friend.Info.MatchId, host.Info.MatchId);

            RallyLobby restarted = Guest(Await(ann.SignInAsync()).Session + "\r\n");
            using RallyClient back = Await(restarted.ResumeAsync(Await(restarted.ListSeatsAsync()).Single()));
            Same((back.Info.PlayerId, back.RoomCode), (host.Info.PlayerId, host.RoomCode));
            That(back.LeaveAsync().Wait(TimeSpan.FromMinutes(1)), "it has left");
        }

        public static void APartyQueuesTogetherAndACancelledSearchEnds()
        {
            var code = new TaskCompletionSource<string>(TaskCreationOptions.RunContinuationsAsynchronously);
            Task<RallyClient> founder = new RallyLobby(Url).FindMatchAsync("pairs", new LobbyParty { Size = 2, Changed = (text, _) => code.TrySetResult(text) });
            using RallyClient member = Await(new RallyLobby(Url).FindMatchAsync("pairs", new LobbyParty { Code = Await(code.Task) })), first = Await(founder);
            Same(member.Info.MatchId, first.Info.MatchId);

            using var cancellation = new CancellationTokenSource();
            Task<RallyClient> alone = new RallyLobby(Url).FindMatchAsync("pairs", new LobbyParty { Size = 2, Changed = (_, _) => cancellation.CancelAfter(100) }, cancellation.Token);
            var watch = Stopwatch.StartNew();
            Throws<OperationCanceledException>(() => Await(alone));
            That(watch.Elapsed < TimeSpan.FromSeconds(9), "it did not wait for the stream's next message");
        }

        private static T Await<T>(Task<T> task)
        {
            Until(() => task.IsCompleted);
            return task.GetAwaiter().GetResult();
        }

        private static void Until(Func<bool> holds)
        {
            for (var watch = Stopwatch.StartNew(); !holds(); Thread.Sleep(5)) That(watch.Elapsed < TimeSpan.FromMinutes(1), "it happens within a minute");
        }

        private static void ExpectEcho(RallyClient client, byte[] command)
        {
            bool echoed = false;
            client.EventReceived += (payload, _) => echoed |= payload.SequenceEqual(command);
            client.Send(command);
            Until(() =>
            {
                client.Poll();
                return echoed && client.Snapshot != null;
            });
        }
    }
}
