using System;
using System.Collections;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using Rally.Base;

namespace Rally.Tests
{
    internal static class Check
    {
        public static void That(bool holds, string what)
        {
            if (!holds) throw new Exception("not so: " + what);
        }

        /// <summary>Compares by text, so that collections compare by their items.</summary>
        public static void Same(object? got, object? want, object? context = null)
        {
            if (Show(got) != Show(want)) throw new Exception($"got {Show(got)}, want {Show(want)} {(context == null ? "" : "for " + Show(context))}");
        }

        public static T Throws<T>(Action action) where T : Exception
        {
            try
            {
                action();
            }
            catch (T error)
            {
                return error;
            }
            throw new Exception($"no {typeof(T).Name} was thrown");
        }

        public static T FailureOf<T>(Task task) where T : Exception
        {
            That(task.IsCompleted, "the task has ended");
            return Throws<T>(() => task.GetAwaiter().GetResult());
        }

        public static string Show(object? value) => value switch
        {
            null => "null",
            string text => text,
            double number => number == 0 ? "0" : number.ToString("G17", System.Globalization.CultureInfo.InvariantCulture),
            byte[] bytes => Hex(bytes),
            Dictionary<string, object?> map => "{" + string.Join(",", map.OrderBy(pair => pair.Key, StringComparer.Ordinal).Select(pair => $"{pair.Key}:{Show(pair.Value)}")) + "}",
            IEnumerable items => "[" + string.Join(",", items.Cast<object?>().Select(Show)) + "]",
            _ => value.ToString()!,
        };

        public static string Hex(ReadOnlySpan<byte> bytes) => BitConverter.ToString(bytes.ToArray()).Replace("-", "").ToLowerInvariant();

        public static byte[] Bytes(object? hex)
        {
            string digits = string.Concat(((string)hex!).Where(digit => !char.IsWhiteSpace(digit)));
            return Enumerable.Range(0, digits.Length / 2).Select(i => Convert.ToByte(digits.Substring(2 * i, 2), 16)).ToArray();
        }

        public static IEnumerable<Dictionary<string, object?>> Objects(object? list) =>
            (list as List<object?> ?? new List<object?>()).Cast<Dictionary<string, object?>>();

        public static List<object?> JsonFile(string path)
        {
            var cases = (List<object?>)Json.Parse(File.ReadAllText(path))!;
            That(cases.Count > 0, path + " has cases");
            return cases;
        }

        public static IEnumerable<Dictionary<string, object?>> Vectors(string name) => Objects(JsonFile($"testdata/vectors/{name}.json"));

        public static ulong Whole(this Dictionary<string, object?> json, string name) => (ulong)(double)(json.GetValueOrDefault(name) ?? 0.0);

        /// <summary>Damages a copy in one to three ways.</summary>
        public static byte[] Mutated(byte[] original, Random random)
        {
            var bytes = original.ToList();
            for (int left = random.Next(1, 4); left > 0 && bytes.Count > 0; left--)
            {
                int at = random.Next(bytes.Count);
                switch (random.Next(6))
                {
                    case 0: bytes.RemoveRange(at, random.Next(2) == 0 ? 1 : bytes.Count - at); break;
                    case 1: bytes.Insert(at, (byte)random.Next(256)); break;
                    case 2: bytes[at] = new byte[] { 0, 1, 0x7F, 0x80, 0xFF }[random.Next(5)]; break;
                    case 3: bytes.InsertRange(at, Enumerable.Repeat((byte)0xFF, random.Next(10))); break;
                    default: bytes[at] ^= (byte)(1 << random.Next(8)); break;
                }
            }
            return bytes.ToArray();
        }
    }
}
