using System;
using System.Linq;
using Rally.Crypto;
using Rally.Platform;
using static Rally.Tests.Check;

namespace Rally.Tests
{
    internal static class CryptoTests
    {
        private static readonly DefaultCrypto Crypto = new DefaultCrypto();

        /// <summary>Answers each line of hex with one, for the Go test that compares these with its own on random inputs.</summary>
        public static int AnswerGo()
        {
            for (string? line = Console.ReadLine(); line != null; line = Console.ReadLine())
            {
                string[] words = line.Split(' ');
                byte[][] given = words.Skip(1).Select(Bytes).ToArray();
                Console.WriteLine(Hex(words[0] switch
                {
                    "x25519" => Crypto.X25519(given[0], given[1]),
                    "hkdf" => Crypto.Hkdf(given[0], given[1], given[2], given[3][0]),
                    _ => Sealed(new ManagedGcm(given[0]), given[1], given[2], given[3]),
                }));
            }
            return 0;
        }

        public static void X25519GivesTheVectorsOfRfc7748()
        {
            foreach ((string scalar, string point, string product) in new[]
            {
                ("a546e36bf0527c9d3b16154b82465edd62144c0ac1fc5a18506a2244ba449ac4", "e6db6867583030db3594c1a424b15f7c726624ec26b3353b10a903a6d0ab1c4c", "c3da55379de9c6908e94ea4df28d084f32eccf03491c71f754b4075577a28552"),
                ("4b66e9d4d1b4673c5ad22691957d6af5c11b6421e0ea01d42ca4169e7918ba0d", "e5210f12786811d3f4b7959d0538ae2c31dbe7106fc03c3efc4cd549c715a493", "95cbde9476e8907d7aade45cb4b873f88b595a68799fa152e6f8f7647aac7957"),
                ("77076d0a7318a57d3c16c17251b26645df4c2f87ebc0992ab177fba51db92c2a", "de9edb7d7b7dc1b4d35b61c2ece435373f8343c85b78674dadfc7e146f882b4f", "4a5d9d5ba4ce2de1728e3bf480350f25e07e21c947d19e3376f09b3c1e161742"),
            })
            {
                Same(Crypto.X25519(Bytes(scalar), Bytes(point)), product);
            }

            byte[] k = Bytes("09".PadRight(64, '0')), u = k;
            for (int i = 1; i <= 1000; i++)
            {
                (k, u) = (Crypto.X25519(k, u), k);
                if (i == 1) Same(k, "422c8e7a6227d7bca1350b3e2bb7279f7897b87bb6854b783c60e80311ae3079");
            }
            Same(k, "684cf59ba83309552800ef566f2f4d3c1c3887c49360e3875f2eb94d99532c51");
        }

        public static void HkdfGivesTheVectorsOfRfc5869()
        {
            static byte[] Run(int first, int count) => Enumerable.Range(first, count).Select(value => (byte)value).ToArray();
            byte[] secret = Enumerable.Repeat((byte)0x0B, 22).ToArray();
            Same(Crypto.Hkdf(secret, Run(0, 13), Run(0xF0, 10), 42), "3cb25f25faacd57a90434f64d0362f2a2d2d0a90cf1a5a4c5db02d56ecc4c5bf34007208d5b887185865");
            Same(Crypto.Hkdf(Run(0, 80), Run(0x60, 80), Run(0xB0, 80), 82),
                "b11e398dc80327a1c8e7f78c596a49344f012eda2d4efad8a050cc4c19afa97c59045a99cac7827271cb41c65e590e09da3275600c2f09b8367793a9aca3db71cc30c58179ec3e87c14c01d5c1f3434f1d87");
            Same(Crypto.Hkdf(secret, default, default, 42), "8da4e775a563c18f715f802a063c5a31b8a11f5c5ee1879ec3454e5f3c738d2d9d201395faa4b61a96c8");
        }

        // The test cases of McGrew and Viega's specification of GCM.
        public static void GHashGivesTestCase2()
        {
            var hash = new byte[16];
            new GHash(Bytes("66e94bd4ef8a2c3b884cfa59ca342b2e")).Compute(default, Bytes("0388dace60b6a392f328c2b971b2fe78"), hash);
            Same(hash, "f38cbb1ad69223dcc3457ae5b6b0f885");
        }

        public static void GcmGivesTestCases13To16()
        {
            const string plain = "d9313225f88406e5a55909c5aff5269a86a7a9531534f7da2e4c303d8a318a721c3c0c95956809532fcf0e2449a6b525b16aedf5aa0de657ba637b39";
            const string secret = "522dc1f099567d07f47f37a32a84427d643a8cdcbfe5c0c97598a2bd2555d1aa8cb08e48590dbb3da7b08b1056828838c5f61e6393ba7a0abcc9f662";
            byte[] key = Bytes("feffe9928665731c6d6a8f9467308308feffe9928665731c6d6a8f9467308308"), nonce = Bytes("cafebabefacedbaddecaf888"), none = new byte[0];
            foreach (Func<byte[], IAesGcm> make in new Func<byte[], IAesGcm>[] { k => new ManagedGcm(k), Crypto.CreateAesGcm })
            {
                Same(Sealed(make(new byte[32]), new byte[12], none, none), "530f8afbc74536b9a963b4f1c4cb738b");
                Same(Sealed(make(new byte[32]), new byte[12], none, new byte[16]), "cea7403d4d606b6e074ec5d3baf39d18d0d1c8a799996bf0265b98b5d48ab919");
                Same(Sealed(make(key), nonce, none, Bytes(plain + "1aafd255")), secret + "898015adb094dac5d93471bdec1a502270e3cc6c");
                Same(Sealed(make(key), nonce, Bytes("feedfacedeadbeeffeedfacedeadbeefabaddad2"), Bytes(plain)), secret + "76fc6ece0f4e1768cddf8853bb2d551b");
            }
        }

        public static void TheRuntimesGcmIsUsedWhereThereIsOne() => Same(Crypto.CreateAesGcm(new byte[32]) is RuntimeGcm, Type.GetType("Mono.Runtime") == null);

        /// <summary>It also checks that the result opens.</summary>
        private static byte[] Sealed(IAesGcm gcm, byte[] nonce, byte[] associated, byte[] plain)
        {
            byte[] data = plain.ToArray(), tag = new byte[16];
            gcm.Seal(nonce, associated, data, tag);
            byte[] box = data.Concat(tag).ToArray();
            That(gcm.TryOpen(nonce, associated, data, tag) && data.SequenceEqual(plain), "it opens");
            return box;
        }
    }
}
