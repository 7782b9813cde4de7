using System;
using System.Linq;
using System.Threading;
using Rally.Wire;
using static Rally.Tests.Check;

namespace Rally.Tests
{
    internal static class LinkTests
    {
        public static void AResumeNamesWhereItStandsAndSendsWhatIsPending()
        {
            Rig rig = Rig.Seated(welcome => welcome.NextCommand = 10);
            for (byte i = 0; i < 3; i++) rig.Client.Send(new[] { i });
            Envelope committed = FarEnd.Carrying(1, new[] { (byte)'a' });
            committed.Position = 10;
            rig.Link.Say(committed);
            FarEnd old = rig.Link;

            rig.Run(299);
            Same(rig.Sockets.Count, 1);
            rig.Run(1);
            Resume resume = rig.Sockets[1].Accept().Envelopes.Single().Control!.Resume!;
            Same((resume.Generation, resume.Position, resume.FirstPending, resume.PendingCount), (2, 1, 11, 2));
            rig.Sockets[1].Welcome().Say(2, "b");
            old.Say(2, "from the old link");
            Same(rig.Link.Messages.Select(message => message.Payload[0]), new[] { 1, 2 });
            Same((Show(rig.News()), old.IsClosed), ("[a,Reconnecting,Connected,b]", true));
        }

        public static void AMessageIsResentAtEachTimeOutUntilItIsAcknowledged()
        {
            Rig rig = Rig.Seated(configure: options => options.Silence = TimeSpan.FromMinutes(1));
            rig.Client.Send(new byte[1]);
            foreach ((int wait, int copies) in new[] { (199, 1), (1, 2), (399, 2), (1, 3) })
            {
                rig.Run(wait);
                Same(rig.Link.Messages.Count(), copies, rig.Now);
            }
            rig.Link.Chat(5000);
            Same(rig.Link.Messages.Count(), 3);
        }

        public static void AGapInTheAcknowledgementsBringsTheResendForward()
        {
            Rig rig = Rig.Seated();
            rig.Client.Send(new byte[] { 1 });
            rig.Run(30);
            rig.Client.Send(new byte[] { 2 });
            rig.Run(30);
            rig.Link.Say(new Envelope { Ack = rig.Link.Envelopes.Last().Seq });
            Same(rig.Link.Messages.Select(message => message.Payload[0]), new[] { 1, 2, 1 });
        }

        public static void AcknowledgementsNameWhatIsMissing()
        {
            Rig rig = Rig.Seated();
            foreach (ulong seq in new ulong[] { 95, 96, 99, 98, 100, 99 }) rig.Link.Deliver(new Envelope { Seq = seq, Ping = true }.ToArray());
            rig.Run(20);
            Same((rig.Link.Envelopes.Last().Ack, rig.Link.Envelopes.Last().AckBits, rig.Client.Stats.Dropped), (100, 0b11011, 1));
        }

        public static void EachRefusalArrivesByName()
        {
            foreach ((OpenStatus status, RallyError error) in new[]
            {
                (OpenStatus.BadToken, RallyError.BadToken), (OpenStatus.WrongVersion, RallyError.WrongVersion),
                (OpenStatus.MatchOver, RallyError.MatchOver), (OpenStatus.CannotWake, RallyError.CannotWake),
            })
            {
                var rig = new Rig();
                rig.Sockets[0].Accept(status);
                Same(FailureOf<RallyException>(rig.Joining).Error, error);
            }
            foreach ((CloseReason reason, string error) in new[] { (CloseReason.TokenExpired, "Expired"), (CloseReason.SeatGone, "SeatGone"), (CloseReason.Replaced, "Replaced"), (CloseReason.Full, "Full"), ((CloseReason)99, "Reconnecting") })
            {
                Rig rig = Rig.Seated();
                rig.Link.Say(new Control { Close = new Close { Reason = reason } });
                Same(rig.News(), new[] { error });
            }
        }

        public static void UdpIsTriedAloneAtFirstAndAgainLater()
        {
            var rig = new Rig(options => (options.Transport, options.Relays) = (TransportKind.Auto, new[] { "https://relay/play" }));
            rig.Run(1499);
            That(rig.Sockets.All(socket => socket.Address == "a:1"), "only UDP was dialled");
            Same(rig.Sockets[0].Packets.Select(Show).Distinct().Count(), 1);
            rig.Run(501);
            That(rig.Sockets.Any(socket => socket.Address == "wss://relay/play?relay"), "the relay was dialled");
            rig.Sockets.First(socket => socket.Address == "ws://a").Accept().Welcome();
            Same((rig.Client.Info.Transport, rig.Sockets.Count(socket => !socket.IsClosed)), (TransportKind.WebSocket, 1));

            int before = rig.Sockets.Count;
            rig.Link.Chat(15_000);
            Same(rig.Sockets.Skip(before).Select(socket => socket.Address), new[] { "a:1" });
        }

        public static void AJoinEndsAtItsLimitsOrWhenCancelled()
        {
            var patient = new Rig();
            patient.Run(29_999);
            That(!patient.Joining.IsCompleted && patient.Sockets.Count(socket => !socket.IsClosed) <= 18, "it is still trying, with few sockets");
            patient.Run(1);
            Same(FailureOf<RallyException>(patient.Joining).Error, RallyError.Unreachable);

            var brief = new Rig(options => options.MaxAttempts = 2);
            for (int i = 0; i < 2; i++, brief.Run(100)) brief.Sockets[i].Listener.Closed("no route");
            Same(FailureOf<RallyException>(brief.Joining).Message, "the match cannot be reached: no route");

            using var cancellation = new CancellationTokenSource();
            var cancelled = new Rig(cancellation: cancellation.Token);
            cancellation.Cancel();
            That(cancelled.Joining.IsCanceled && new[] { patient, brief, cancelled }.SelectMany(rig => rig.Sockets).All(socket => socket.IsClosed), "no socket is left");
            That(Throws<ArgumentException>(() => new Rig(options => options.Silence = TimeSpan.Zero)).Message.Contains("Silence"), "a bad option is named");
        }

        public static void AStandbyCallsTheClientOverItsIdleLink()
        {
            Rig rig = Rig.Seated();
            rig.Link.Say(new Control { Status = new Status { Revision = 1, Standby = new Route { Ws = "ws://b", StandbyId = 7 } } });
            rig.Link.Chat(1500);
            (FarEnd owner, FarEnd standby) = (rig.Link, rig.Sockets[1].Accept(OpenStatus.StandingBy));
            Same((standby.Address, FarEnd.Parse<Open>(standby.Packets[0]).StandbyId, standby.Packets[1].Length), ("ws://b", 7, 0));

            standby.Deliver(new Envelope { Control = new Control { Takeover = new Takeover { Epoch = 1 } } }.ToArray());
            That(!owner.IsClosed, "an old epoch is a mere answer");
            standby.Deliver(new Envelope { Control = new Control { Takeover = new Takeover { Epoch = 2 } } }.ToArray()).Welcome(welcome => welcome.Epoch = 2);
            Same((owner.IsClosed, rig.Sockets.Count, rig.Client.Info.Epoch, Show(rig.News())), (true, 2, 2, "[Reconnecting,Connected]"));
        }

        public static void SilenceMeansNothingInSleepUntilTheClientAsks()
        {
            Rig rig = Rig.Seated();
            rig.Link.Say(new Control { Status = new Status { Revision = 1, Asleep = true } });
            rig.Run(1900);
            Same((rig.Client.IsAsleep, rig.Sockets.Count), (true, 1));
            rig.Client.Send(new byte[1]);
            rig.Run(400);
            Same(rig.News().First(), "Reconnecting");
        }

        public static void AClientThatWasHeldUpReadsItsSocketBeforeItBlamesTheLink()
        {
            Rig rig = Rig.Seated();
            rig.Now += TimeSpan.FromSeconds(1);
            rig.Run(100);
            rig.Link.Say(1, "a");
            Same((Show(rig.News()), rig.Sockets.Count), ("[a]", 1));
        }

        public static void ReconnectMovesTheSeatWithoutAnOutage()
        {
            Rig rig = Rig.Seated();
            rig.Client.Reconnect();
            rig.Run(0);
            rig.Sockets[1].Accept().Welcome();
            Same((Show(rig.News()), rig.Sockets[0].IsClosed, rig.Client.Stats.Resumes), ("[Connected]", true, 1));
        }

        public static void LeavingWaitsForTheLastCommand()
        {
            Rig rig = Rig.Seated();
            rig.Client.Send(new byte[1]);
            var leaving = rig.Client.LeaveAsync();
            rig.Link.Chat(200);
            That(!rig.Link.IsClosed, "it waits");
            rig.Link.Say(new Envelope { Position = 1 });
            That(leaving.Wait(TimeSpan.FromMinutes(1)), "it has left");
            Same(rig.Link.Envelopes.Last().Control?.Close?.Reason, CloseReason.Leave);
            Same(Throws<RallyException>(() => rig.Client.Send(new byte[1])).Error, RallyError.Closed);
        }

        public static void ASocketThatThrowsFailsTheClientAndNotTheProcess()
        {
            Rig rig = Rig.Seated();
            rig.Link.OnSend = () => throw new NotSupportedException("unplugged");
            rig.Run(100);
            Same((Show(rig.News()), rig.Client.Status.Error?.InnerException?.Message), ("[Internal]", "unplugged"));
        }
    }
}
