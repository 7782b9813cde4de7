using System;
using System.Text;
using Rally.Base;

namespace Rally.Typed
{
    internal static class Utf8
    {
        // Names are read in every frame. A text stays here until another has the same hash.
        private const int CacheSize = 1024, MaxCachedLength = 256;

        private static readonly CachedText?[] Cache = new CachedText[CacheSize];

        public static bool IsValid(byte[] data, int at, int end)
        {
            for (int length; at < end; at += length)
            {
                length = CharacterLength(data, at, end);
                if (length == 0) return false;
            }
            return true;
        }

        /// <summary>Adds the whole characters within the first bytes of some, and leaves out what is no character.</summary>
        public static void AddCut(ByteBuffer into, ArraySegment<byte> text, long maxBytes)
        {
            for (int at = text.Offset, end = at + (int)Math.Min(text.Count, maxBytes); at < end;)
            {
                int length = CharacterLength(text.Array!, at, end);
                into.Add(text.Array!, at, length);
                at += Math.Max(length, 1);
            }
        }

        /// <summary>Adds the characters of a text that there is room for, and tells whether that was all of it.</summary>
        public static bool AddCut(ByteBuffer into, string text, long maxBytes)
        {
            bool whole = true;
            for (int i = 0, start = into.Length; i < text.Length; i++)
            {
                int chars = char.IsSurrogatePair(text, i) ? 2 : 1, bytes = chars == 2 ? 4 : text[i] < 0x80 ? 1 : text[i] < 0x800 ? 2 : 3;
                if (chars == 1 && char.IsSurrogate(text[i]))
                {
                    whole = false;
                    continue;
                }
                if (into.Length - start + bytes > maxBytes) return false;
                int at = into.Extend(bytes);
                Encoding.UTF8.GetBytes(text, i, chars, into.Array, at);
                i += chars - 1;
            }
            return whole;
        }

        /// <summary>Allocates only for a text that has not been seen lately. It is safe for any thread.</summary>
        public static string Decode(byte[] data, int at, int length)
        {
            if (length == 0) return "";
            if (length > MaxCachedLength) return Encoding.UTF8.GetString(data, at, length);
            var bytes = new ReadOnlySpan<byte>(data, at, length);
            // Each text has two places, so that two which meet in one need not take turns.
            uint hash = Crc32C.Of(bytes), first = hash % CacheSize, second = (hash >> 16) % CacheSize;
            if (Cache[first] is { } one && bytes.SequenceEqual(one.Bytes)) return one.Text;
            if (Cache[second] is { } other && bytes.SequenceEqual(other.Bytes)) return other.Text;

            var added = new CachedText(bytes.ToArray());
            Cache[second] = Cache[first] ?? Cache[second];
            return (Cache[first] = added).Text;
        }

        /// <summary>Gives 0 for bytes that begin no character. The ranges are those of RFC 3629, section 4.</summary>
        private static int CharacterLength(byte[] data, int at, int end)
        {
            byte first = data[at];
            if (first < 0x80) return 1;
            int length = first < 0xC2 || first > 0xF4 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
            if (length == 0 || length > end - at) return 0;
            int least = first == 0xE0 ? 0xA0 : first == 0xF0 ? 0x90 : 0x80, most = first == 0xED ? 0x9F : first == 0xF4 ? 0x8F : 0xBF;
            for (int i = 1; i < length; i++, least = 0x80, most = 0xBF)
            {
                if (data[at + i] < least || data[at + i] > most) return 0;
            }
            return length;
        }

        private sealed class CachedText
        {
            public readonly byte[] Bytes;
            public readonly string Text;

            public CachedText(byte[] bytes) => (Bytes, Text) = (bytes, Encoding.UTF8.GetString(bytes));
        }
    }
}
