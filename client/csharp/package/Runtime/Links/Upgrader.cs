using Rally.Transport;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>Says when a link that works is worth replacing: a WebSocket where UDP might work again, or one that has long been bad.</summary>
    internal sealed class Upgrader
    {
        private readonly LinkSettings _settings;
        private Target _target = Target.None;

        public Upgrader(LinkSettings settings) => _settings = settings;

        /// <summary>The server's last verdict. It outlasts links, since each new one is sent its own.</summary>
        public LinkLevel Level { get; private set; }

        public long Deadline { get; private set; } = Never;

        private bool WantsUdp => _target.Kind == TransportKind.WebSocket && _settings.Only == TransportKind.Auto && _target.Endpoint.Udp != "";

        public void Reset(Target target, long now)
        {
            _target = target;
            Schedule(now);
        }

        /// <summary>Tells whether the level has changed.</summary>
        public bool SetLevel(LinkLevel level, long now)
        {
            if (level == Level) return false;
            Level = level;
            if (!WantsUdp) Schedule(now);
            return true;
        }

        public (Target Target, string Reason) Next(long now)
        {
            Schedule(now);
            return WantsUdp ? (new Target(_target.Endpoint, TransportKind.Udp), "UDP works again") : (_target, "the link has been bad for long");
        }

        private void Schedule(long now) =>
            Deadline = WantsUdp ? now + _settings.RetryUdpAfter : Level == LinkLevel.Bad ? now + _settings.FreshPathAfter : Never;
    }
}
