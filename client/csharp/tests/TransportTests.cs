using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text;
using Rally.Platform;
using Rally.Reliable;
using Rally.Transport;
using Rally.Wire;
using static Rally.Tests.Check;

namespace Rally.Tests
{
    internal static class TransportTests
    {
        private static readonly byte[] Key = Bytes("010203".PadRight(64, '0'));

        public static void DatagramsAreThoseOfTheFirstRelease()
        {
            DatagramCipher cipher = NewCipher();
            foreach ((DatagramType type, string text) in new[] { (DatagramType.Envelope, "hello"), (DatagramType.Challenge, "12345678"), (DatagramType.Response, "12345678"), (DatagramType.Close, "") })
            {
                byte[] golden = Datagram(type);
                Same(Hex(cipher.Seal(type, Encoding.ASCII.GetBytes(text))), golden);
                That(cipher.TryOpen(golden, out DatagramType read, out ArraySegment<byte> payload) && read == type, "it opens");
                Same(Hex(payload), Encoding.ASCII.GetBytes(text));
                That(!cipher.TryOpen(Datagram(type), out _, out _), "a repeat is dropped");
            }
        }

        public static void ADamagedDatagramIsDroppedAndChangesNothing()
        {
            DatagramCipher cipher = NewCipher();
            byte[] golden = Datagram(DatagramType.Envelope);
            for (int bit = 0; bit < 8 * golden.Length; bit++)
            {
                byte[] flipped = golden.ToArray();
                flipped[bit / 8] ^= (byte)(1 << (bit % 8));
                That(!cipher.TryOpen(flipped, out _, out _) && !cipher.TryOpen(golden[..(bit / 8)], out _, out _), $"bit {bit} counts");
            }
            That(cipher.TryOpen(golden, out _, out _), "the genuine one opens");
        }

        public static void PacketNumbersPass32BitsAndOldOnesAreRefused()
        {
            var window = new ReplayWindow();
            const ulong top = (1UL << 32) + 5;
            That(window.Admit(top) && window.Admit(top - 1023) && !window.Admit(top - 1024), "the window holds 1,024");
            Same((window.Expand(7), window.Expand(uint.MaxValue)), (top + 2, uint.MaxValue));
            That(window.Admit(top + 2) && window.Admit(top + 1), "a number that was skipped may still come");
        }

        public static void NoDamagedAnswerEndsAHandshake()
        {
            byte[] Golden(string name) => Bytes(File.ReadAllText($"internal/transport/handshake/testdata/{name}.hex"));
            var handshake = new Handshake(new FixedRandom(), SeatToken.Parse(Rig.TokenText)!, 0);
            var random = new Random(1);
            // The golden reply has this attempt's id, and was made with another secret.
            for (int i = 0; i < 100; i++) Same(handshake.Receive(Mutated(Golden("reply"), random)), Handshake.Answer.Nothing);
            Same(handshake.Receive(Golden("reply")), Handshake.Answer.Nothing);
            Same((handshake.Receive(Golden("cookie")), handshake.Receive(Golden("cookie"))), (Handshake.Answer.Resend, Handshake.Answer.Nothing));
            Same(handshake.Init[10..26], Golden("cookie")[10..]);
            Same((handshake.Receive(Golden("refusal")), handshake.Reply.Status), (Handshake.Answer.Refused, OpenStatus.BadToken));
        }

        public static void ATokenIsReadAsPeopleSaveIt()
        {
            foreach (string text in new[] { Rig.TokenText, $"\uFEFF {Rig.TokenText}\r\n", Rig.TokenText.Insert(30, "\r\n") }) Same(SeatToken.Parse(text)?.Text, Rig.TokenText);
            foreach (string text in new[] { "", "rally1.", "rally1.A", Rig.TokenText[..40], Rig.TokenText + "!", "rally1." + new string('A', 9000) })
            {
                Same(FailureOf<RallyException>(RallyClient.JoinAsync(text)).Error, RallyError.BadToken, text);
            }
        }

        public static void EachGoldenMessageIsWrittenAsItWasRead()
        {
            foreach ((string name, byte[] golden) in GoldenMessages())
            {
                ProtoMessage message = name.Split('-')[0] switch
                {
                    "checkpoint" => new Wire.LockstepCheckpoint(),
                    "chunk" => new CheckpointChunk(),
                    "frame" => new Frame(),
                    "hash" => new HashReport(),
                    "rejected" => new Rejected(),
                    "reply" => new Reply(),
                    _ => new Envelope(),
                };
                // The second time reuses the parts of the first.
                for (int i = 0; i < 2; i++) Same(message.TryParse(golden) ? message.ToArray() : null, golden, name);
            }
        }

        public static void NestingCannotOverflowTheStack()
        {
            var field = new Wire.Field();
            byte[] nested = Array.Empty<byte>();
            for (int depth = 1; depth <= 40; depth++)
            {
                nested = new byte[] { 0x42, (byte)nested.Length }.Concat(nested).ToArray();
                Same(field.TryParse(nested), depth <= 32, depth);
            }
        }

        public static void HalvesJoinInEitherOrderAndAtMost32Wait()
        {
            byte[] envelope = Enumerable.Range(0, 1119).Select(i => (byte)i).ToArray();
            var joiner = new HalfJoiner();
            string? Take(ulong seq, bool first)
            {
                ArraySegment<byte> packet = HalfJoiner.Cut(envelope, seq, first, new byte[600]).ToArray();
                return joiner.TryJoin(ref packet) ? Hex(packet) : null;
            }
            for (ulong seq = 1; seq <= 33; seq++) Same(Take(seq, first: seq % 2 == 0) ?? Take(seq, first: seq % 2 == 0), null);
            Same(Take(2, first: false), envelope);
            Same(Take(3, first: true), envelope);
            Same(Take(1, first: true), null);
        }

        public static IEnumerable<(string Name, byte[] Bytes)> GoldenMessages() =>
            File.ReadAllLines("internal/netcode/reliable/testdata/wire.golden").Select(line => line.Split(' ')).Select(words => (words[0], Bytes(words[1])));

        private static DatagramCipher NewCipher() => new DatagramCipher(new DefaultCrypto(), 0x0102030405060708, Key, Key);

        private static byte[] Datagram(DatagramType type) => Bytes(File.ReadAllText($"internal/transport/datagram/testdata/{type.ToString().ToLowerInvariant()}.hex"));

        private sealed class FixedRandom : DefaultCrypto
        {
            public override void FillRandom(Span<byte> bytes)
            {
                for (int i = 0; i < bytes.Length; i++) bytes[i] = (byte)"client"[i % 6];
            }
        }
    }
}
