using System;
using static Rally.Base.Durations;

namespace Rally.Reliable
{
    /// <summary>
    /// A token bucket of bytes, whose rate follows queueing delay. Loss alone never lowers it: on a radio link loss says
    /// little about load, and is just when repeats are needed.
    /// </summary>
    internal sealed class Budget
    {
        private const double InitialRate = 256 << 10, MinRate = 4 << 10, MaxRate = 2 << 20;
        // How much unused budget may be saved up.
        private const double BurstSeconds = 0.1;
        // The growth in round-trip time at which the rate is cut.
        private const long QueueDelay = 60 * Millisecond;
        // The shortest time over which delay and delivery are judged.
        private const long Period = 200 * Millisecond;
        // A raised delay that outlasts so many round trips, cuts notwithstanding, is a longer path and no queue.
        private const int PathChangeRounds = 4;

        private double _rate = InitialRate, _tokens = InitialRate * BurstSeconds;
        private long _refilled;
        // The round-trip time of the path without a queue.
        private long _base = Never;

        // A period is judged by its lowest sample, which jitter does not raise and a standing queue does.
        // _waited is that less its packets' own time on the wire.
        private long _periodBegan, _lowest, _waited;
        private int _delivered;
        private double _deliveryRate;

        // A run of periods whose delay is well above the base.
        private bool _rising;
        private long _riseBegan, _riseLowest, _riseHighest;
        private double _rateBeforeRise;

        // The most that the link carried during its last queue. _grown tells that this is over.
        private double _ceiling;
        private bool _grown, _queueing;
        // No cut follows another before the first can have shown.
        private long _holdUntil;

        public Budget(long now) => _refilled = now;

        public bool IsSolvent => _tokens >= 1;

        /// <summary>When there will be something to spend.</summary>
        public long SolventAt => IsSolvent ? 0 : _refilled + (long)((2 - _tokens) / _rate * Second);

        /// <summary>Whether there is room for repeats, which must not hold back a first copy.</summary>
        public bool HasSpare => !_queueing && _tokens >= Capacity / 2;

        private double Capacity => Math.Max(_rate * BurstSeconds, Limits.MaxEnvelope);

        public void Refill(long now)
        {
            if (now <= _refilled) return;
            _tokens = Math.Min(_tokens + _rate * ToSeconds(now - _refilled), Capacity);
            _refilled = now;
        }

        /// <summary>May overdraw by a second's worth, since acknowledgements and inputs cannot wait.</summary>
        public void Spend(int bytes) => _tokens = Math.Max(_tokens - bytes, -_rate);

        /// <summary>Takes bytes whose fate was learnt. Lost ones count, or loss would deepen each cut.</summary>
        public void Settle(int bytes) => _delivered += bytes;

        /// <summary>Takes a round-trip sample, with the size of its packet and the answer, and adjusts the rate once a period.</summary>
        public void Observe(long sample, int size, long now)
        {
            if (_base == Never) BeginPeriod(now);
            _base = Math.Min(_base, sample);
            _lowest = Math.Min(_lowest, sample);
            _waited = Math.Min(_waited, sample - (long)(size / _rate * Second));
            _queueing = _waited - _base >= QueueDelay;
            if (now - _periodBegan < Period) return;
            Adjust(now);
            BeginPeriod(now);
        }

        private void BeginPeriod(long now) => (_periodBegan, _lowest, _waited, _delivered) = (now, Never, Never, 0);

        private void Adjust(long now)
        {
            // A period holds few packets of a thin link, so the better of two is the safer measure.
            double earlier = _deliveryRate;
            _deliveryRate = _delivered / ToSeconds(now - _periodBegan);
            FollowPath(_lowest, now);

            long queued = _waited - _base;
            if (queued < QueueDelay / 2)
            {
                // Growth is slow around the rate at which the link was last full, so that the queue found there is short.
                double growth = _rate > 0.8 * _ceiling && _rate < 1.5 * _ceiling ? 0.04 : 0.15;
                SetRate(_rate * (1 + growth * Math.Min((double)(now - _periodBegan) / Period, 3)));
                _grown = true;
            }
            else if (queued >= QueueDelay && now >= _holdUntil)
            {
                // The longer the queue, the more of the link is left free to drain it.
                double share = Math.Clamp(1 - ToSeconds(queued), 0.5, 0.85), carried = Math.Max(earlier, _deliveryRate);
                (_ceiling, _grown) = (_grown ? carried : Math.Max(_ceiling, carried), false);
                SetRate(share * Math.Min(_rate, carried));
                _tokens = Math.Min(_tokens, 0);
                _holdUntil = now + _lowest + Period;
            }
        }

        private void FollowPath(long delay, long now)
        {
            if (delay < _base + QueueDelay / 2)
            {
                _rising = false;
            }
            else if (!_rising)
            {
                (_rising, _riseBegan, _riseLowest, _riseHighest, _rateBeforeRise) = (true, now, delay, delay, _rate);
            }
            else
            {
                (_riseLowest, _riseHighest) = (Math.Min(_riseLowest, delay), Math.Max(_riseHighest, delay));
                if (now - _riseBegan < PathChangeRounds * (delay + Period)) return;
                (_base, _rising) = (_riseLowest, false);
                // The cuts made no difference, so they are undone.
                if (_riseHighest < _base + QueueDelay) SetRate(Math.Max(_rate, _rateBeforeRise));
            }
        }

        private void SetRate(double rate) => _rate = Math.Clamp(rate, MinRate, MaxRate);
    }
}
