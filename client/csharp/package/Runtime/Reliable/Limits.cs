using System;

namespace Rally.Reliable
{
    /// <summary>The constants of the wire format, on which both ends agree.</summary>
    internal static class Limits
    {
        public const uint Version = 1;
        public const int MaxEnvelope = 1120;

        /// <summary>The length of every piece of a message or snapshot but the last.</summary>
        public const int FragmentSize = 1000;

        public const int MaxInput = 96;
        public const int MaxCommand = 64 << 10;

        /// <summary>A game's largest payload, and room for Rally to wrap it.</summary>
        public const int MaxMessage = 65 << 10;

        // How far a sender may run ahead of its peer's position.
        public const int WindowMessages = 512;
        public const int WindowBytes = 256 << 10;

        public static int Fragments(int size) => Math.Max(1, (size + FragmentSize - 1) / FragmentSize);
    }
}
