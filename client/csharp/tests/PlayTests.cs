using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Rally.Wire;
using static Rally.Tests.Check;

namespace Rally.Tests
{
    internal static class PlayTests
    {
        public static void MessagesComeOnceAndInOrder()
        {
            Rig rig = Rig.Seated();
            foreach (ulong number in new ulong[] { 1, 2, 2, 1, 4 }) rig.Link.Say(number, number.ToString());
            Same(rig.News(), new[] { 1, 2 });
            rig.Link.Say(3, "3");
            Same(rig.News(), new[] { 3, 4 });
        }

        public static void WhatIsBeyondTheWindowIsNeitherKeptNorAcknowledged()
        {
            Rig rig = Rig.Seated();
            rig.Link.Say(512, "last");
            rig.Link.Say(513, "beyond");
            rig.Run(20);
            Same((rig.Link.Envelopes.Last().Ack, rig.Client.Stats.Dropped), (2, 1));
            for (ulong number = 2; number <= 6; number++)
            {
                Envelope first = FarEnd.Carrying(number, new byte[1000]);
                first.Messages[0].Fragments = 66;
                rig.Link.Say(first);
            }
            Same(rig.Client.Stats.Dropped, 2, "the fifth of 65 KB");
        }

        public static void AnAppThatStopsPollingLosesOnlyOldSnapshots()
        {
            Rig rig = Rig.Seated();
            var ticks = new List<ulong>();
            rig.Client.SnapshotReceived += (snapshot, _) => ticks.Add(snapshot.Tick);
            for (ulong tick = 1; tick <= 100; tick++) rig.Link.Say(FarEnd.Showing(tick));
            for (ulong number = 1; number <= 4500; number++, rig.Run(1)) rig.Link.Say(number, number.ToString());
            rig.Link.Chat(50);
            Same(rig.Link.Envelopes.Last().Position, 4096 - 32, "what the app has room for");
            Same(rig.News().Concat(rig.News()), Enumerable.Range(1, 4500));
            Same(ticks, Enumerable.Range(69, 32));
        }

        public static void WhatIsTooLargeOrTooMuchFailsAtTheCall()
        {
            RallyClient client = Rig.Seated().Client, other = Rig.Seated().Client, spectator = Rig.Seated(welcome => welcome.Spectator = true).Client;
            client.SetInput(new byte[96]);
            for (int i = 0; i < 64; i++) client.Send(new byte[64 << 10]);
            for (int i = 0; i < 8192; i++) other.Send(new byte[0]);
            spectator.ClearInput();
            Action[] calls =
            {
                () => client.SetInput(new byte[97]), () => client.Send(new byte[(64 << 10) + 1]), () => client.Send(new byte[1]), () => other.Send(new byte[0]),
                () => spectator.Send(new byte[1]), () => spectator.SetInput(new byte[1]),
            };
            Same(calls.Select(call => Throws<RallyException>(call).Error), "[TooLarge,TooLarge,Backlog,Backlog,Spectator,Spectator]");
        }

        public static void EachRequestEndsInItsOwnWayAndInTurn()
        {
            Rig rig = Rig.Seated();
            using var cancellation = new CancellationTokenSource();
            Task<byte[]>[] requests = Enumerable.Range(1, 5).Select(i => rig.Client.RequestAsync(new byte[1], i == 4 ? cancellation.Token : default)).ToArray();
            cancellation.Cancel();
            rig.Client.EventReceived += (_, _) => rig.Told.Add($"answered: {requests[0].IsCompleted}");
            rig.Client.ReplyReceived += (command, _, _) => rig.Told.Add($"reply to {command}");

            rig.Link.Say(1, "before");
            rig.Link.Say(FarEnd.Carrying(2, new Reply { Command = 1, Payload = new byte[] { 7 } }.ToArray(), MessageKind.Reply));
            rig.Link.Say(FarEnd.Carrying(3, new Reply { Command = 2, Payload = new[] { (byte)'n', (byte)'o' }, Refused = true }.ToArray(), MessageKind.Reply));
            rig.Link.Say(FarEnd.Carrying(4, new Rejected { Commands = { 3 } }.ToArray(), MessageKind.Rejected));
            rig.Link.Say(FarEnd.Carrying(5, new Reply { Command = 4 }.ToArray(), MessageKind.Reply));
            rig.Link.Say(FarEnd.Carrying(6, new byte[] { 0xFF }, MessageKind.Reply));
            Task afterTheResync = rig.Client.RequestAsync(new byte[1]);

            Same(rig.News(), "[before,answered: False,reply to 4,resync]");
            Same((Hex(requests[0].Result), FailureOf<RequestException>(requests[1]).Message, requests[3].IsCanceled, afterTheResync.IsCompleted), ("07", "no", true, false));
            rig.Client.Dispose();
            Same(new[] { requests[1], requests[2], requests[4], afterTheResync }.Select(task => FailureOf<RequestException>(task).Error), "[Refused,Rejected,Lost,Closed]");
        }

        public static void AHandlerThatThrowsLosesNoOtherEvent()
        {
            Rig rig = Rig.Seated();
            rig.Client.EventReceived += (payload, _) =>
            {
                if (Hex(payload) == "61") rig.Client.Poll();
            };
            rig.Link.Say(1, "a");
            rig.Link.Say(2, "b");
            Throws<InvalidOperationException>(rig.Client.Poll);
            Same(rig.News(), "[a,b]");
        }

        public static void TheEndWaitsForTheLastMessages()
        {
            Rig rig = Rig.Seated();
            rig.Link.Say(new Control { End = new End { Reason = "finished", LastMessage = 2 } });
            rig.Link.Say(FarEnd.Carrying(2, new[] { (byte)'{', (byte)'}' }, MessageKind.Result));
            Same(rig.News(), "[]");
            rig.Link.Say(1, "a");
            Same((Show(rig.News()), rig.Client.Status.EndReason, rig.Client.Status.Result), ("[a,Closed]", "finished", "{}"));
        }

        public static void FragmentsJoinAndAWrongHashAsksForAFullSnapshot()
        {
            Rig rig = Rig.Seated();
            Wire.Snapshot whole = FarEnd.Showing(5, Enumerable.Range(0, 2500).Select(i => (byte)(i / 7)).ToArray()).Snapshot!;
            ArraySegment<byte> body = whole.Body;
            foreach (int index in new[] { 2, 0, 0, 1 })
            {
                (whole.Fragment, whole.Fragments, whole.Body) = ((uint)index, 3, body.Skip(1000 * index).Take(1000).ToArray());
                rig.Link.Say(new Envelope { Snapshot = whole });
            }
            Envelope wrong = FarEnd.Showing(6, new byte[1]);
            wrong.Snapshot!.Hash++;
            rig.Link.Say(wrong);
            rig.Run(20);
            rig.Client.Poll();
            Same(Hex(rig.Client.Snapshot!.DataAt(0)), body.Skip(3).ToArray());
            Same((rig.Link.Envelopes.Last().SnapshotAck, rig.Link.Envelopes.Last().WantFullSnapshot, rig.Client.Stats.HashMismatches), (5, true, 1));
        }

        public static void MissesThatNoReportTimesAddLeadForAWhile()
        {
            Rig rig = Rig.Seated();
            rig.Client.SetInput(new byte[] { 1 });
            var report = new InputReport();
            // The server's tick n runs at n * 20 ms, and each report times the newest input.
            ulong newest = 0;
            double early = 0;
            FarEnd link = rig.Link;
            double LeadAfter(int ticks, ulong missesEach)
            {
                for (int step = 1; step <= ticks * 40; step++)
                {
                    int sent = link.Packets.Count;
                    rig.Run(0.5);
                    foreach (Inputs? inputs in link.Packets.Skip(sent).Select(packet => FarEnd.Parse<Envelope>(packet).Inputs))
                    {
                        if (inputs != null) (newest, early) = (inputs.Tick, inputs.Tick * 20 - rig.Now.TotalMilliseconds);
                    }
                    if (step % 40 != 0) continue;
                    (report.Tick, report.NewestInput, report.EarlyUs) = (report.Tick + 1, newest, (int)(early * 1000));
                    report.MissedInputs += missesEach;
                    link.Say(new Envelope { Report = report });
                }
                return early;
            }
            double least = LeadAfter(1000, 0);
            LeadAfter(1, 1);
            double afterOne = LeadAfter(10, 0) - least, afterMany = LeadAfter(50, 1) - least, later = LeadAfter(2100, 0) - least;
            That(Math.Abs(afterOne - 4) < 1.5 && Math.Abs(afterMany - 20) < 1.5 && Math.Abs(later) < 1.5, $"it adds {afterOne}, {afterMany} and {later} ms");
        }

        public static void ALockstepGameStepsFromItsCheckpointAndReportsItsHash()
        {
            var game = new Recorder();
            Rig rig = Rig.Seated(prepare: client => _ = new Lockstep(client, game));
            Throws<InvalidOperationException>(() => _ = new Lockstep(rig.Client, game));
            var checkpoint = new Wire.LockstepCheckpoint { Tick = 4, Save = new byte[] { 9 } };
            checkpoint.Players.Add().Seat = 2;
            var frame = new Frame { Tick = 5, InputDelay = 3, WantHash = true };
            (frame.Changes.Add().Kind, frame.Commands.Add().Payload) = ((uint)SeatChange.Joined, new byte[] { 1 });

            rig.Link.Say(FarEnd.Carrying(1, new Frame { Tick = 4 }.ToArray(), MessageKind.Frame));
            rig.Link.Say(FarEnd.Carrying(2, new CheckpointChunk { Count = 2, Data = checkpoint.ToArray()[..3] }.ToArray(), MessageKind.Checkpoint));
            rig.Link.Say(FarEnd.Carrying(3, new CheckpointChunk { Index = 1, Count = 2, Data = checkpoint.ToArray()[3..] }.ToArray(), MessageKind.Checkpoint));
            rig.Link.Say(FarEnd.Carrying(4, frame.ToArray()[..3], MessageKind.FramePiece));
            rig.Link.Say(FarEnd.Carrying(5, frame.ToArray()[3..], MessageKind.Frame));
            rig.Client.Poll();
            rig.Client.Send(new byte[1]);
            Same(game.Calls, "[load 09,step 5 of seats [0,2] with 01]");
            Same(Hex(rig.Link.Messages.First().Payload), new HashReport { Tick = 5, Hash = Base.Crc32C.Of(new byte[] { 42 }) }.ToArray());
            Same(rig.Link.Messages.Last().Tick, 8);
        }

        public static void NoEnvelopeBreaksTheClient()
        {
            byte[][] seeds = TransportTests.GoldenMessages().Select(golden => golden.Bytes).Append(FarEnd.Showing(3, new byte[] { 1, 5, 0, 0, 0, 0, 0 }).ToArray()).ToArray();
            long snapshots = 0;
            for (int seed = 1; seed <= 400; seed++)
            {
                var random = new Random(seed);
                Rig rig = Rig.Seated(welcome => welcome.Features.Add(seed % 2 == 0 ? Feature.Deltas : Feature.Sleep), prepare: client => _ = new Lockstep(client, new Recorder()));
                rig.Client.SetInput(new byte[] { 1 });
                ulong Odd() => new ulong[] { 0, 1, (ulong)random.Next(200), uint.MaxValue, long.MaxValue, 1UL << 63, ulong.MaxValue, (ulong)random.Next() << random.Next(34) }[random.Next(8)];
                for (ulong step = 1; step <= 60 && !rig.Client.Status.IsFinal; step++)
                {
                    byte[] bytes = Mutated(seeds[random.Next(seeds.Length)], random);
                    var envelope = new Envelope();
                    switch (random.Next(5))
                    {
                        case 0: envelope = FarEnd.Carrying(step / 4, bytes, (MessageKind)random.Next(9)); break;
                        case 1: envelope.Report = new InputReport { Tick = Odd(), NewestInput = Odd(), EarlyUs = (int)Odd(), MissedInputs = Odd() }; break;
                        case 2: (envelope = FarEnd.Showing(Odd(), bytes)).Position = Odd(); break;
                        default: if (!envelope.TryParse(bytes)) rig.Link.Deliver(bytes); break;
                    }
                    envelope.AckDelayUs = (uint)Odd();
                    rig.Link.Say(envelope);
                    if (step % 9 == 0 && !rig.Client.Status.IsFinal) rig.Client.Send(bytes);
                    rig.Run(random.Next(40));
                    if (rig.Sockets.Last() is { IsClosed: false, Packets: { Count: 1 } } fresh && FarEnd.Parse<Open>(fresh.Packets[0]).StandbyId == 0)
                    {
                        fresh.Accept().Welcome(welcome => (welcome.NextCommand, welcome.NextMessage, welcome.Epoch) = (Math.Max(Odd(), 1), Math.Max(Odd(), 1), Odd()));
                    }
                    rig.Client.Poll();
                    _ = rig.Client.Smooth<Games.OldShips.Ship>().Count();
                    rig.Client.TryPredict(1, (ref Games.OldShips.Ship ship, in Games.OldShips.Stick stick) => ship.X += stick.X, out _);
                }
                That(rig.Client.Status.Error?.Error != RallyError.Internal, $"seed {seed} is borne: {rig.Client.Status.Error}");
                snapshots += rig.Client.Stats.Snapshots;
            }
            That(snapshots > 200, "the envelopes reached the decoders");
        }

        private sealed class Recorder : ILockstepGame
        {
            public List<string> Calls { get; } = new List<string>();

            public void Load(LockstepCheckpoint checkpoint) => Calls.Add("load " + Hex(checkpoint.Save.Span));

            public void Step(LockstepTick tick) =>
                Calls.Add($"step {tick.Number} of seats {Show(tick.Players.Select(player => player.Seat))} with {string.Concat(tick.Commands.Select(command => Hex(command.Payload)))}");

            public ReadOnlySpan<byte> Save() => new byte[] { 42 };
        }
    }
}
