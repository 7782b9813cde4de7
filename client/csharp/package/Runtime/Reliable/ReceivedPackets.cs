namespace Rally.Reliable
{
    /// <summary>Remembers which recent envelopes were kept.</summary>
    internal sealed class ReceivedPackets
    {
        public const int AckBitCount = 32;

        // How far behind the highest an envelope may still arrive.
        private const ulong Window = 256;

        // Each seq that was kept is at its own remainder, until a later one takes the place.
        private readonly ulong[] _kept = new ulong[2 * Window];

        public ulong Highest { get; private set; }

        /// <summary>Bit n stands for Highest - 1 - n.</summary>
        public uint AckBits { get; private set; }

        public static bool Acknowledges(ulong ack, uint bits, ulong seq) =>
            seq == ack || (seq < ack && ack - seq <= AckBitCount && (bits >> (int)(ack - 1 - seq) & 1) != 0);

        /// <summary>False for a repeat, and for one too old to tell.</summary>
        public bool IsNew(ulong seq) => seq > Highest || (seq != 0 && Highest - seq <= Window && _kept[seq % (2 * Window)] != seq);

        /// <summary>Records a seq that is new.</summary>
        public void Add(ulong seq)
        {
            _kept[seq % (2 * Window)] = seq;
            if (seq > Highest)
            {
                AckBits = seq - Highest < AckBitCount ? AckBits << (int)(seq - Highest) : 0;
                (seq, Highest) = (Highest, seq);
            }
            if (seq != 0 && Highest - seq <= AckBitCount) AckBits |= 1U << (int)(Highest - 1 - seq);
        }
    }
}
