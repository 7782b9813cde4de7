using System;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>
    /// Says when the link that holds the seat seems to have failed, in either direction. It does so long before the
    /// link's own timeouts, so it may be wrong.
    /// </summary>
    internal sealed class Watchdog
    {
        // How long, beyond the RTO, packets may go unacknowledged on a link that still brings snapshots.
        private const long AckTimeout = 500 * Millisecond;

        private readonly long _silence;
        private readonly Margin _margin;
        private long _silentAt;
        // Unless _acked rises by _unackedAt, the server is not hearing the client.
        private ulong _acked;
        private long _unackedAt;
        // No packet is expected.
        private bool _resting;

        public Watchdog(long silence, Margin margin) => (_silence, _margin) = (silence, margin);

        /// <summary>When a link that has gone quiet is next asked for a sign of life.</summary>
        public long PingAt { get; set; }

        public long Deadline => Math.Min(_silentAt, _unackedAt);

        public void Reset(long now) => (_silentAt, PingAt, _acked, _unackedAt, _resting) = (now + _silence + _margin.At(now), Never, 0, Never, false);

        /// <summary>Takes the ack of each envelope that arrives, and tells whether the link works both ways.</summary>
        public bool Heard(ulong ack, long now)
        {
            ExpectFrom(now, now);
            if (ack > _acked) (_acked, _unackedAt) = (ack, Never);
            return now < _unackedAt;
        }

        public void Sent(Link link, long now)
        {
            if (_unackedAt == Never) _unackedAt = now + AckTimeout + link.Connection.Sent.RoundTrip.Timeout() + _margin.At(now);
        }

        /// <summary>Follows each turn to send. In a match that sleeps, silence counts only a round trip after a question.</summary>
        public void Rest(bool resting, long roundTrip, long now)
        {
            if (resting) _silentAt = PingAt = _unackedAt = Never;
            else if (_resting) ExpectFrom(now + roundTrip, now);
            _resting = resting;
        }

        public void Postpone(long until) => (_silentAt, _unackedAt) = (Math.Max(_silentAt, until), Math.Max(_unackedAt, until));

        /// <summary>Says what is wrong with the link, if anything.</summary>
        public string? Alarm(long now) => now >= _silentAt ? "the server has gone silent" : now >= _unackedAt ? "the server does not hear this client" : null;

        private void ExpectFrom(long start, long now)
        {
            long timeout = _silence + _margin.At(now);
            (_silentAt, PingAt) = (start + timeout, start + timeout * 2 / 5);
        }
    }
}
