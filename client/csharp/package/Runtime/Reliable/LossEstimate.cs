using System;

namespace Rally.Reliable
{
    /// <summary>Estimates how often packets are lost, and how much one loss predicts another.</summary>
    internal sealed class LossEstimate
    {
        // The packets, and the losses, that the estimates average over.
        private const int LossMemory = 128, BurstMemory = 32;
        // Below this rate a link pays for no repeats.
        private const double CleanLoss = 0.005;
        // The share of messages that repeats may leave to a resend.
        private const double ResidualLoss = 0.0005;
        private const int MaxCopies = 6;

        private double _afterLoss;
        private bool _lastLost;

        public double Rate { get; private set; }

        /// <summary>How many packets in a row must carry a message for it to be lost rarely enough.</summary>
        public int Copies { get; private set; } = 1;

        /// <summary>Takes the fate of each packet, in the order sent.</summary>
        public void Add(bool lost)
        {
            double sample = lost ? 1 : 0;
            Rate += (sample - Rate) / LossMemory;
            // Left to decay, the rate would turn subnormal, which is slow to compute with.
            if (Rate < CleanLoss / 16) Rate = _afterLoss = 0;
            if (_lastLost) _afterLoss += (sample - _afterLoss) / BurstMemory;
            _lastLost = lost;

            Copies = 1;
            if (Rate < CleanLoss) return;
            for (double allLost = Rate; allLost > ResidualLoss && Copies < MaxCopies; Copies++) allLost *= Math.Max(Rate, _afterLoss);
        }
    }
}
