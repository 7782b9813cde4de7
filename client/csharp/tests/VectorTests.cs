using System;
using System.Collections.Generic;
using System.Linq;
using Rally.Base;
using Rally.Reliable;
using Rally.Snapshots;
using static Rally.Tests.Check;

namespace Rally.Tests
{
    /// <summary>The cases that the Go and TypeScript clients pass too.</summary>
    internal static class VectorTests
    {
        public static void EntityHashes()
        {
            foreach (var vector in Vectors("hashes")) Same(Crc32C.Of(Bytes(vector["data"]), (uint)vector.Whole("id")), vector.Whole("term"));
        }

        public static void WholeSnapshots()
        {
            foreach (var vector in Vectors("snapshots"))
            {
                var decoder = new SnapshotDecoder();
                foreach (var step in Objects(vector["steps"]))
                {
                    Same(decoder.Apply(Header(step), Bytes(step["body"]), isDelta: false).ToString().ToLowerInvariant(), ((string)step["outcome"]!).ToLowerInvariant(), step);
                    EntityTable held = decoder.Entities;
                    Same(Enumerable.Range(0, held.Count).Select(i => $"{held[i].Id} {Hex(held.Data(i))}"), Objects(step["held"]).Select(entity => $"{entity["id"]} {entity["data"]}"), step);
                }
            }
        }

        public static void DeltasAlsoWithABitFlipped()
        {
            foreach (var steps in Vectors("deltas").Select(vector => Objects(vector["steps"]).Select(step => (Json: step, Body: Bytes(step["body"]))).ToList()))
            {
                SnapshotDecoder After(int count)
                {
                    var decoder = new SnapshotDecoder();
                    foreach ((var json, byte[] body) in steps.Take(count)) Same(decoder.Apply(Header(json), body, isDelta: true), SnapshotDecoder.Outcome.Applied);
                    return decoder;
                }
                for (int i = 0; i < steps.Count; i++)
                {
                    Same(HashOf(After(i + 1)), steps[i].Json.Whole("held"));
                    foreach (var damage in Objects(steps[i].Json.GetValueOrDefault("damaged")))
                    {
                        byte[] body = steps[i].Body.ToArray();
                        body[damage.Whole("bit") / 8] ^= (byte)(1 << (int)(damage.Whole("bit") % 8));
                        Same(TryBody(After(i), steps[i].Json, body), damage["held"], $"step {i}, bit {damage["bit"]}");
                    }
                }
            }
        }

        public static void WhateverTheDeltasTheRunningHashStaysTrue()
        {
            int applied = 0;
            foreach (var steps in Vectors("deltas").Select(vector => Objects(vector["steps"]).Select(step => (Json: step, Body: Bytes(step["body"]))).ToList()))
            {
                for (int seed = 1; seed <= 100; seed++)
                {
                    (var random, var decoder) = (new Random(seed), new SnapshotDecoder());
                    foreach ((var json, byte[] body) in steps)
                    {
                        if (TryBody(decoder, json, Mutated(body, random)) == null) TryBody(decoder, json, body);
                        else applied++;
                    }
                    var next = new SnapshotHeader(new Wire.Snapshot { Tick = decoder.Tick + 1, BaseTick = decoder.Tick, Hash = HashOf(decoder) });
                    Same(decoder.Apply(next, default, isDelta: true), SnapshotDecoder.Outcome.Applied, seed);
                }
            }
            That(applied > 100, "some damaged bodies were applied");
        }

        public static void RoundTripTimes()
        {
            foreach (object? steps in JsonFile("testdata/vectors/rtt.json"))
            {
                var roundTrip = new RoundTrip();
                foreach (var step in Objects(steps))
                {
                    roundTrip.Add((long)((double)step["sample"]! * 1e6));
                    foreach ((string name, long got) in new[] { ("smoothed", roundTrip.Smoothed), ("jitter", roundTrip.Jitter), ("timeout", roundTrip.Timeout()) })
                    {
                        That(Math.Abs(got / 1e6 - (double)step[name]!) < 0.005, $"{name} of {got} ns fits {Show(step)}");
                    }
                }
            }
        }

        public static void ATicksRandomNumbers()
        {
            foreach (var vector in Vectors("random"))
            {
                var random = new TickRandom();
                random.Reset(ulong.Parse((string)vector["seed"]!), vector.Whole("tick"));
                Same(random.NextUInt64(), vector["uint64"]);
                Same(((List<object?>)vector["bounds"]!).Select(bound => random.Next((int)(double)bound!)).ToList(), vector["ints"]);
                Same(random.NextDouble(), vector["float64"]);
            }
        }

        public static void TheSampleMovesAShipAsTheGameDoes()
        {
            var ship = new Games.Gems.Ship { X = Gems.Movement.Size / 2, Y = Gems.Movement.Size / 2 };
            foreach (var row in Objects(JsonFile("examples/starter/testdata/moves.json")))
            {
                var stick = new Games.Gems.Stick { X = (int)(double)row["x"]!, Y = (int)(double)row["y"]!, Dash = row["dash"] is true };
                ship.Stun = (int)row.Whole("stun");
                for (ulong tick = 0; tick < row.Whole("ticks"); tick++) Gems.Movement.Move(ref ship, stick, (int)row.Whole("speed"));
                Same(new[] { ship.X, ship.Y, ship.Vx, ship.Vy, ship.Cooldown, ship.Stun }, row["after"]);
            }
        }

        private static SnapshotHeader Header(Dictionary<string, object?> step, bool partial = false) => new SnapshotHeader(new Wire.Snapshot
        {
            Tick = step.Whole("tick"), Revision = (uint)step.Whole("revision"), BaseTick = step.Whole("base"), Hash = (uint)step.Whole("hash"),
            Partial = partial || step["partial"] is true,
        });

        private static uint HashOf(SnapshotDecoder decoder) =>
            (uint)Enumerable.Range(0, decoder.Entities.Count).Sum(i => (long)Crc32C.Of(decoder.Entities.Data(i), decoder.Entities[i].Id));

        /// <summary>Gives the hash of what is held afterwards, or null if the body is not applied.</summary>
        private static uint? TryBody(SnapshotDecoder decoder, Dictionary<string, object?> step, byte[] body)
        {
            uint before = HashOf(decoder);
            if (decoder.Apply(Header(step, partial: true), body, isDelta: true) == SnapshotDecoder.Outcome.Applied) return HashOf(decoder);
            Same(HashOf(decoder), before);
            return null;
        }
    }
}
