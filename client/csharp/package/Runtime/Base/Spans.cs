using System;
using System.Runtime.InteropServices;

namespace Rally.Base
{
    internal static class Spans
    {
        /// <summary>
        /// The same bytes, to be read by index. Mono 6.8 declares the indexer of ReadOnlySpan otherwise than .NET Standard
        /// does, so a method that uses that one fails to load.
        /// </summary>
        public static Span<byte> Indexable(this ReadOnlySpan<byte> bytes) => MemoryMarshal.CreateSpan(ref MemoryMarshal.GetReference(bytes), bytes.Length);
    }
}
