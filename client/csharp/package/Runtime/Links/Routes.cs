using System.Collections.Generic;
using System.Linq;
using Rally.Transport;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>Where the match may be.</summary>
    internal sealed class Routes
    {
        private const int MaxKnown = 2 * SeatToken.MaxEndpoints;
        // A node that sent the client away, or ignored its claim, could otherwise win every race against the real owner.
        private const long AvoidFor = Second;

        private readonly TransportKind _only;
        // It begins with the endpoint learned last, and has no repeats.
        private readonly List<Endpoint> _known;
        // They lead to the owner through any node. A client that has once got in without them never uses them.
        private readonly List<Endpoint> _relays;
        // The place in _known of the endpoint that was last tried as a last resort.
        private int _turn;
        private Endpoint _redirect = Endpoint.None, _standby = Endpoint.None;
        private Target _avoided = Target.None;
        private long _avoidedUntil;

        public Routes(LinkSettings settings, IEnumerable<Endpoint> known) => (_only, _relays, _known) = (settings.Only, settings.Relays.ToList(), known.ToList());

        /// <summary>The target of the newest link to hold the seat.</summary>
        public Target Last { get; private set; } = Target.None;

        public bool IsUsable => Targets(_known, fallBack: true).Count > 0;

        public void SetRedirect(Endpoint to) => Learn(_redirect = to);

        public void SetStandby(Endpoint standby) => Learn(_standby = standby);

        /// <summary>Notes where the seat was granted, which outdates what other nodes have said.</summary>
        public void SetOwner(Target target)
        {
            (Last, _redirect, _avoidedUntil) = (target, Endpoint.None, 0);
            if (!_relays.Contains(target.Endpoint)) _relays.Clear();
        }

        public void Avoid(Target target, long now) => (_avoided, _avoidedUntil) = (target, now + AvoidFor);

        /// <summary>The targets of one attempt, best first. Widening adds an unlikely endpoint, and falling back WebSocket beside UDP.</summary>
        public List<Target> Candidates(bool widen, bool fallBack, long now)
        {
            List<Endpoint> endpoints = Likely();
            if (widen) endpoints.Add(Another());
            fallBack |= Last.Kind == TransportKind.WebSocket;
            if (fallBack) endpoints.AddRange(_relays.Except(endpoints).ToList());

            List<Target> targets = Targets(endpoints, fallBack);
            if (targets.Count == 0) return Targets(new[] { Another() }, fallBack);
            if (now < _avoidedUntil && !targets.TrueForAll(_avoided.IsSame)) targets.RemoveAll(_avoided.IsSame);
            return targets;
        }

        /// <summary>The targets of one endpoint, on the transports that have been needed so far.</summary>
        public List<Target> Ways(Endpoint endpoint) => Targets(new[] { endpoint }, Last.Kind == TransportKind.WebSocket);

        private void Learn(Endpoint endpoint)
        {
            if (endpoint.Equals(Endpoint.None) || _known.Contains(endpoint)) return;
            if (_known.Count == MaxKnown) _known.RemoveAt(MaxKnown - 1);
            _known.Insert(0, endpoint);
        }

        private List<Endpoint> Likely() =>
            Last == Target.None ? new List<Endpoint> { _redirect, _known[0] } : new List<Endpoint> { _redirect, _standby, Last.Endpoint };

        /// <summary>Each unlikely endpoint in turn. Any node can say where the match is, so one at a time is enough.</summary>
        private Endpoint Another()
        {
            for (int i = 0; i < _known.Count; i++)
            {
                _turn = (_turn + 1) % _known.Count;
                if (!Likely().Contains(_known[_turn])) return _known[_turn];
            }
            return Endpoint.None;
        }

        /// <summary>Without falling back, WebSocket is used only where UDP cannot be.</summary>
        private List<Target> Targets(IEnumerable<Endpoint> endpoints, bool fallBack)
        {
            var targets = new List<Target>();
            foreach (Endpoint endpoint in endpoints)
            {
                bool udp = endpoint.Udp != "" && _only != TransportKind.WebSocket;
                if (udp) targets.Add(new Target(endpoint, TransportKind.Udp));
                if (endpoint.WebSocket != "" && _only != TransportKind.Udp && (fallBack || !udp)) targets.Add(new Target(endpoint, TransportKind.WebSocket));
            }
            return targets;
        }
    }
}
