using System;
using System.Collections.Generic;
using System.Linq;
using Rally.Base;
using Rally.Typed;
using static Rally.Tests.Check;

namespace Rally.Tests
{
    internal static class TypedTests
    {
        private static readonly List<Dictionary<string, object?>> All = Vectors("typed").ToList();
        private static readonly byte[] Encoded = Bytes(All[0]["bytes"]);
        private static readonly Schema Types = Schema.Parse(Encoded);

        public static void TheVectors()
        {
            foreach (var vector in All)
            {
                (object? got, object? want) = Outcome(vector);
                Same(got, want, vector);
            }
        }

        public static void ADamagedSchemaIsRefusedOrElseReadsAnyBytesToAValueThatItWritesAgain()
        {
            byte[][] samples = All.Where(vector => ((string)vector["check"]!).StartsWith("write")).Select(vector => Bytes(vector["bytes"])).ToArray();
            int read = 0;
            for (int seed = 1; seed <= 5000; seed++)
            {
                var random = new Random(seed);
                Schema? fuzzed = seed % 2 == 0 ? Types : Schema.TryParse(Mutated(Encoded, random));
                foreach (Field type in fuzzed?.Commands ?? Array.Empty<Field>())
                {
                    byte[] data = Mutated(samples[random.Next(samples.Length)], random);
                    foreach (object? value in new[] { ReadPacked(type, data), ReadTagged(type, data) }.Where(value => value != null))
                    {
                        read++;
                        byte[] packed = WritePacked(type, value);
                        Same(ReadPacked(type, packed), value, seed);
                        Same(ReadTagged(type, Tagged.Write(type, new AnyValue(value)).ToArray()), value, seed);
                        foreach (Field other in Types.Commands) That(ReadPacked(other, Translator.Input(type, other, packed, new ByteBuffer()).ToArray()) != null || fuzzed!.Hash == Types.Hash, $"seed {seed} converts");
                    }
                }
            }
            That(read > 100, "some were read");
        }

        public static void GeneratedStructsCarryEveryField()
        {
            var trail = new[] { new[] { new Games.Awkward.Point2 { X = -1, Y = 2 }, new Games.Awkward.Point2 { X = 3 } } };
            var game = new Games.Awkward.Game2 { Here = { Row = 7 }, Trail = trail, Inline = { Class = true }, Serial = ulong.MaxValue, Speed = 4.4 };
            Field type = ((IEntity)game).EntityType;
            That(Tagged.TryRead(type, Tagged.Write(type, game).ToArray(), out Games.Awkward.Game2 back), "it is read back");
            Same((back.Here.Row, back.Trail.Length, back.Trail[0][0].X, back.Trail[0][1].X, back.Inline.Class, back.Serial, back.Speed), (7, 1, -1, 3, true, ulong.MaxValue, 4.5));
            Same(Throws<ArgumentException>(() => Tagged.Write(type, new Games.Awkward.Game2 { Speed = 10 })).Message, "Game.speed must be from 0 to 9");
        }

        public static void HalfASurrogatePairIsRefusedInACommandAndLeftOutOfAnInput()
        {
            Field things = Types.Commands.Single(type => type.Name == "Things");
            var value = new Dictionary<string, object?> { ["name"] = "a\ud83cb\ud83c\udfae\ud83c\udfae" };
            That(Throws<ArgumentException>(() => Tagged.Write(things, new AnyValue(value))).Message.StartsWith("Things.name"), "the field is named");
            Same(((Dictionary<string, object?>)ReadPacked(things, WritePacked(things, value))!)["name"], "ab\ud83c\udfae");
        }

        private static (object? Got, object? Want) Outcome(Dictionary<string, object?> vector)
        {
            Field type = Types.Commands.FirstOrDefault(command => command.Name == vector.GetValueOrDefault("type") as string) ?? Types.Commands[0];
            byte[] bytes = Bytes(vector.GetValueOrDefault("bytes") ?? "");
            object? value = vector.GetValueOrDefault("value");
            switch (vector["check"])
            {
                case "schema": return (Types.Hash, vector.Whole("hash"));
                case "changeSchema": return (Schema.TryParse(Encoded.Select((old, at) => at == (int)vector.Whole("at") ? (byte)vector.Whole("to") : old).ToArray()) != null, vector["valid"]);
                case "readPacked": return (ReadPacked(type, bytes), value);
                case "readTagged": return (ReadTagged(type, bytes), value);
                case "writePacked": return (WritePacked(type, value), bytes);
                case "writeTagged": return (Tagged.Write(type, new AnyValue(value)).ToArray(), bytes);
                case "refuse": return (Throws<ArgumentException>(() => Tagged.Write(type, new AnyValue(value))).Message.Split(' ')[0], vector["field"]);
                case "blend":
                    PackedReader reader = PackedReader.At(Bytes(vector["to"]), 0).BlendedFrom(Bytes(vector["from"]), 0, (double)vector["fraction"]!);
                    return (WritePacked(type, reader.Struct<AnyValue>(type).Json), bytes);
                default: return ("an unknown check", vector["check"]);
            }
        }

        private static object? ReadPacked(Field type, byte[] data) => Packed.IsValid(type, data, 0, data.Length) ? PackedReader.At(data, 0).Struct<AnyValue>(type).Json : null;

        private static object? ReadTagged(Field type, byte[] data) => Tagged.TryRead(type, data, out AnyValue value) ? value.Json : null;

        private static byte[] WritePacked(Field type, object? value) => PackedWriter.Pack(type, new AnyValue(value), strict: false).ToArray();
    }
}
