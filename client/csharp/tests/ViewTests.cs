using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using Rally.Games.OldShips;
using Rally.Typed;
using Rally.Wire;
using static Rally.Tests.Check;

namespace Rally.Tests
{
    /// <summary>An app that was built for OldShips, with a server of that version or of the next.</summary>
    internal static class ViewTests
    {
        public static void OthersMoveEvenlyBetweenSnapshotsAndStopSoonAfterTheLast()
        {
            Rig rig = Rig.Seated(configure: options => options.Silence = TimeSpan.FromSeconds(5));
            var shown = new List<int>();
            for (int frame = 0; frame < 80; frame++, rig.Run(10))
            {
                // A snapshot is two ticks, or four frames, and a ship moves 10 in a frame.
                if (frame % 4 == 0 && frame <= 40) rig.Link.Say(FarEnd.Showing((ulong)(100 + frame / 2), Entity(new Ship { X = 10 * frame })));
                rig.Client.Poll();
                shown.Add(rig.Client.Smooth<Ship>().Single().Value.X);
            }
            Same(shown, Enumerable.Range(0, 80).Select(frame => Math.Clamp(10 * frame - 40, 0, 500)));
        }

        public static void PredictionReplaysTheInputsThatTheSnapshotLacks()
        {
            Rig rig = Rig.Seated();
            rig.Link.Say(FarEnd.Showing(100, Entity(new Ship { X = 500 })));
            rig.Client.Poll();
            rig.Client.SetInput(new Stick { X = 3 });
            rig.Run(100);
            rig.Client.SetInput(new Stick { X = -1000 });
            rig.Run(20);

            Inputs sent = rig.Link.Envelopes.Last(envelope => envelope.Inputs != null).Inputs!;
            Same((Show(sent.Data.Select(data => Hex(data))), (int)sent.ViewLags[0]), ("[00,83,83,83]", sent.Tick - 100));
            That(rig.Client.TryPredict(1, (ref Ship ship, in Stick stick) => ship.X += stick.X, out Ship own), "there is a ship");
            Same(own.X, 500 + 5 * 3 - 128);
            int steps = 0;
            Same(rig.Client.Predict(ref steps, (ref int count, ReadOnlySpan<byte> _) => count++), sent.Tick);
            Same(steps, sent.Tick - 100);
        }

        public static void ChangesAreListedByTypeAndACloneOutlivesItsSnapshot()
        {
            Rig rig = Rig.Seated();
            var changes = new List<string>();
            rig.Client.SnapshotReceived += (snapshot, previous) => changes.AddRange(snapshot.Since<Ship>(previous).Select(one => $"{one.Change} {one.Id} at {one.Value.X}"));
            rig.Link.Say(FarEnd.Showing(1, Entity(new Ship { X = 1 }), Entity(new Ship { X = 2 }), Entity(new Ship { X = 3 }), new byte[] { 1, 0xFF }));
            rig.Client.Poll();
            Snapshot first = rig.Client.Snapshot!.Clone();
            for (ulong tick = 2; tick < 100; tick++, rig.Client.Poll()) rig.Link.Say(FarEnd.Showing(tick, Entity(new Ship { X = 1 }), Entity(new Score()), Entity(new Ship { X = 9 })));
            Same(changes, "[Added 1 at 1,Added 2 at 2,Added 3 at 3,Removed 2 at 2,Changed 3 at 9]");
            Same((first.Count, first.TryGet(3, out Ship ship), ship.X, first.TryGet(3, out Score _), first.TryGet(4, out Ship _)), (4, true, 3, false, false));
        }

        public static void AnAppPlaysOnThroughAnUpgradeOfTheTypes()
        {
            Rig rig = Rig.Seated(schema: SchemaIn("OldShips"));
            rig.Client.SetInput(new Stick { X = 5 });
            rig.Link.Say(new Control { Redirect = new Redirect { To = new Route { Ws = "ws://b" } } });
            rig.Sockets[1].Accept().Welcome(schema: SchemaIn("NewShips"));
            var newer = new Games.Game2Ships.Ship { Shield = 9, Hull = Games.Game2Ships.NewHull.Steel, X = 2000.5, Name = "abc\u00e9f", Guns = new[] { 1, 300, 3 } };
            rig.Link.Say(FarEnd.Showing(100, Entity(new Games.Game2Ships.Rally()), Entity(newer)));
            rig.Run(20);
            rig.Client.Poll();

            (uint id, Ship ship) = rig.Client.Snapshot!.All<Ship>().Single();
            Same((id, ship.X, ship.Gone, ship.Hull, ship.Name, Show(ship.Guns)), (2, 1000, false, OldHull.Steel, "abc", "[1,255]"));
            Same(Hex(rig.Link.Envelopes.Last(envelope => envelope.Inputs != null).Inputs!.Data[0]), "00800580");
            rig.Client.TryPredict(2, (ref Ship own, in Stick stick) => own.X -= stick.X, out ship);
            Same(ship.X, 995);
        }

        public static void TypedEventsAndRepliesReachTheirOwnHandlers()
        {
            Rig rig = Rig.Seated();
            var scores = new List<int>();
            IDisposable subscription = rig.Client.On<Score>(score => scores.Add(score.Score_));
            var request = rig.Client.RequestAsync(new Fire { Power = 2 });
            var mistaken = rig.Client.RequestAsync(new Fire { Power = 2 });
            Same(Throws<ArgumentException>(() => rig.Client.Send(new Fire { Power = 10 })).Message, "Fire.power must be from 1 to 9");

            byte[] seven = Event(new Score { Score_ = 7 }), other = Event(new Games.OldShips.Rally());
            rig.Link.Say(FarEnd.Carrying(1, other));
            rig.Link.Say(FarEnd.Carrying(2, seven));
            rig.Link.Say(FarEnd.Carrying(3, seven[..^1]));
            rig.Link.Say(FarEnd.Carrying(4, new Reply { Command = 1, Payload = seven }.ToArray(), MessageKind.Reply));
            rig.Link.Say(FarEnd.Carrying(5, new Reply { Command = 2, Payload = other }.ToArray(), MessageKind.Reply));
            rig.Client.Poll();
            subscription.Dispose();
            rig.Link.Say(FarEnd.Carrying(6, seven));
            rig.Client.Poll();
            Same((Show(scores), request.Result.Score_, FailureOf<RequestException>(mistaken).Error), ("[7]", 7, RequestError.WrongReply));
        }

        public static void AFrameInTheSteadyStateAllocatesNothing()
        {
            var rig = new Rig();
            rig.Sockets[0].Accept().Welcome();
            (RallyClient client, long seen) = (rig.Client, 0);
            using var subscription = client.On<Score>(score => seen += score.Score_);
            byte[][] packets = Enumerable.Range(1, 400).Select(step =>
            {
                Envelope envelope = FarEnd.Showing((ulong)step, Entity(new Ship { X = step, Name = "Ann" }));
                Message message = envelope.Messages.Add();
                (message.Number, message.Payload) = ((ulong)step, Event(new Score { Score_ = 1 }));
                (envelope.Ack, envelope.AckBits, envelope.Position) = ((ulong)Math.Max(2 * step - 4, 1), uint.MaxValue, (ulong)step - 1);
                return rig.Link.Stamped(envelope);
            }).ToArray();
            rig.Link.OnSend = () => { };

            long before = 0;
            for (int step = 0; step < packets.Length; step++, rig.Run(20))
            {
                if (step == 300) before = GC.GetAllocatedBytesForCurrentThread();
                rig.Link.Deliver(packets[step]);
                client.Poll();
                foreach (var (_, ship) in client.Smooth<Ship>()) seen += ship.Name.Length;
                client.TryPredict(1, (ref Ship ship, in Stick stick) => ship.X += stick.X, out _);
                client.SetInput(new Stick { X = step % 7 });
                client.Send(new Fire { Power = 1 });
            }
            long allocated = GC.GetAllocatedBytesForCurrentThread() - before;
            Same((allocated, seen, client.Status.State), (0, 400 * 4, ClientState.Connected));
        }

        private static byte[] Entity<T>(T value) where T : IEntity =>
            PackedWriter.Pack(value.EntityType, value, strict: true).Prepend((byte)(value.EntityType.Place + 1)).ToArray();

        private static byte[] Event<T>(T value) where T : IEvent => Tagged.Write(value.EventType, value).ToArray();

        private static byte[] SchemaIn(string game) => Convert.FromBase64String(
            string.Concat(File.ReadAllLines($"client/csharp/tests/Generated/{game}.g.cs").Where(line => line.Trim().StartsWith("+ \"")).Select(line => line.Split('"')[1])));
    }
}
