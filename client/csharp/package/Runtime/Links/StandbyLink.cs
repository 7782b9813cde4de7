using System;
using Rally.Transport;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>
    /// Keeps an idle link to the match's standby, on which that says when it has taken over. Nothing that goes wrong with
    /// it is the app's concern.
    /// </summary>
    internal sealed class StandbyLink
    {
        /// <summary>How long a client that is redirected to its standby waits for the notice, before it dials as well.</summary>
        public const long TakeoverWait = 100 * Millisecond;

        // This is within the time for which NATs keep an idle mapping, and nodes relay a silent WebSocket.
        private const long KeepAliveEvery = 10 * Second, KeepAliveRetry = 500 * Millisecond;
        private const int KeepAliveTries = 6;
        // Even the first dial waits, so that its handshake does not get in the way of a failover's resumes.
        private const long FirstPause = 1500 * Millisecond, LongestPause = 60 * Second;

        private readonly Carriers _carriers;
        private readonly Margin _margin;
        private readonly Random _random;
        // It is 0 while there is no standby that takes such links.
        private ulong _standbyId;
        private Target _target = Target.None;
        // It lasts from the dial until the link is closed or taken.
        private Dial? _link;
        private bool _open;
        // The links to this standby that have not outlasted a keep-alive, and the keep-alives since it was last heard.
        private int _failures, _unanswered;

        public StandbyLink(Carriers carriers, Margin margin, Random random) => (_carriers, _margin, _random) = (carriers, margin, random);

        public long Deadline { get; private set; } = Never;

        /// <summary>How long the handshake took.</summary>
        public long RoundTrip { get; private set; }

        /// <summary>It allows for one keep-alive that is still on its way.</summary>
        public bool Works => _open && _unanswered <= 1;

        public bool Is(long id) => _link?.Id == id;

        public bool LeadsTo(ulong standbyId) => Works && _standbyId == standbyId;

        /// <summary>Says which node stands by now, if any.</summary>
        public void Aim(Wire.Route? route, TransportKind kind, long now)
        {
            ulong standbyId = route?.StandbyId ?? 0;
            if (standbyId != _standbyId)
            {
                Stop();
                _target = new Target(Endpoint.Of(route), kind);
                if (standbyId == 0 || _target.Address == "") return;
                _standbyId = standbyId;
                Pause(now);
            }
            if (route?.Heir == true && _standbyId != 0 && _link == null) Deadline = now;
        }

        /// <summary>Closes the link, and opens no other until Aim is called.</summary>
        public void Stop()
        {
            Close();
            (_standbyId, _failures, Deadline) = (0, 0, Never);
        }

        /// <summary>Hands on the open link, which is then the caller's to close.</summary>
        public Dial Take()
        {
            Dial taken = _link!;
            _link = null;
            Stop();
            return taken;
        }

        /// <summary>Does what is due. A client that has no working link has better things to dial.</summary>
        public void Advance(bool connected, long now)
        {
            if (now < Deadline) return;
            if (_link == null && !connected) Pause(now);
            else if (_link == null) (_link, Deadline) = (new Dial(_carriers.Dial(_target, _standbyId), _target, now), now + Dialer.Timeout);
            else if (_open && _unanswered < KeepAliveTries) KeepAlive(now);
            else Failed(now);
        }

        /// <summary>Sends the first keep-alive, with which the link begins at the standby's end.</summary>
        public void Opened(long now)
        {
            (_open, RoundTrip) = (true, now - _link!.Started);
            KeepAlive(now);
        }

        public void Answered(long now)
        {
            (_unanswered, Deadline) = (0, now + KeepAliveEvery);
            if (now - _link!.Started >= KeepAliveEvery) _failures = 0;
        }

        public void Failed(long now)
        {
            Close();
            _failures++;
            Pause(now);
        }

        private void KeepAlive(long now)
        {
            _unanswered++;
            Deadline = now + KeepAliveRetry;
            _carriers.Send(_link!.Id, default);
        }

        private void Pause(long now)
        {
            long longest = Math.Min(FirstPause << Math.Min(_failures, 8), LongestPause);
            Deadline = now + (long)(longest * (1 - _random.NextDouble() * 2 / 3)) + _margin.At(now);
        }

        private void Close()
        {
            if (_link != null) _carriers.Close(_link.Id);
            (_link, _open, _unanswered) = (null, false, 0);
        }
    }
}
