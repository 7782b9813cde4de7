using System;
using System.Globalization;
using System.Text;

namespace Rally.Driver
{
    internal static class Words
    {
        public static string Hex(ReadOnlySpan<byte> data) => OrDash(BitConverter.ToString(data.ToArray()).Replace("-", "").ToLowerInvariant());

        public static string Hex(string text) => Hex(Encoding.UTF8.GetBytes(text));

        public static byte[] Bytes(string word)
        {
            var bytes = new byte[word.Length / 2];
            for (int i = 0; i < bytes.Length; i++) bytes[i] = byte.Parse(word.AsSpan(2 * i, 2), NumberStyles.HexNumber);
            return bytes;
        }

        public static string Text(string word) => Encoding.UTF8.GetString(Bytes(word));

        public static string OrDash(string word) => word == "" ? "-" : word;

        /// <summary>The value's name, with a small first letter.</summary>
        public static string Name(Enum value) => char.ToLowerInvariant(value.ToString()[0]) + value.ToString()[1..];

        public static string Failure(RallyException error) => $"failed {Name(error.Error)} {OrDash(error.EndReason)}";
    }
}
