using System;
using Rally.Snapshots;
using Rally.Transport;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>Keeps a session's seat on a working link. It knows nothing of what is played there.</summary>
    /// <remarks>After any call, the caller owes a call to Advance and then Transmit at Deadline.</remarks>
    internal sealed partial class LinkManager
    {
        // Answers to pings keep a few lost snapshots in a row from passing for a dead link.
        private const long PingInterval = 40 * Millisecond;
        // How late a healthy device's timers may run. The next stall may be longer than the last, by the factor.
        private const long TimerSlack = 20 * Millisecond, StallFactor = 3;

        private readonly LinkSettings _settings;
        private readonly Carriers _carriers;
        private readonly Margin _margin = new Margin();
        private readonly Sender _sender;
        private readonly Routes _routes;
        private readonly Claimer _claimer;
        // While the state is Connecting or Reconnecting, the finder has a search.
        private readonly Lifecycle _lifecycle;
        private readonly Finder _finder;
        private readonly StandbyLink _standby;
        private readonly Watchdog _watchdog;
        private readonly Upgrader _upgrader;

        public LinkManager(LinkSettings settings, Carriers carriers, Func<Resume?> progress, Action<ClientStatus> notify, ulong seed)
        {
            var random = new Random(seed.GetHashCode());
            (_settings, _carriers) = (settings, carriers);
            _sender = new Sender(carriers);
            _routes = new Routes(settings, carriers.Seat.Endpoints);
            _claimer = new Claimer(carriers, _sender, progress, session: seed | 1);
            _lifecycle = new Lifecycle(notify, settings.GiveUpAfter);
            _finder = new Finder(settings, _margin, random, _routes, new Dialer(carriers, _margin), _claimer);
            _standby = new StandbyLink(carriers, _margin, random);
            _watchdog = new Watchdog(settings.Silence, _margin);
            _upgrader = new Upgrader(settings);
        }

        /// <summary>
        /// It holds the seat, as far as the client knows, and stays open during a search in case it comes back. It may be
        /// null even in Connected, when a claim that is out has ended it.
        /// </summary>
        public Link? Current { get; private set; }

        public ClientStatus Status => _lifecycle.Status;

        public bool IsActive => !Status.IsFinal;

        /// <summary>The server's verdict on the link.</summary>
        public LinkLevel Level => _upgrader.Level;

        public LinkQuality Quality => Current?.Meter.Read(Level) ?? new LinkQuality(Level, default, default, 0);

        /// <summary>That of the newest welcome.</summary>
        public Typed.Schema? Schema => _claimer.Schema;

        public long Deadline
        {
            get
            {
                long deadline = Math.Min(Math.Min(_lifecycle.Deadline, _finder.Deadline), _standby.Deadline);
                if (_lifecycle.IsConnected) deadline = Math.Min(deadline, Math.Min(_watchdog.Deadline, _upgrader.Deadline));
                if (Current != null) deadline = Math.Min(deadline, Math.Min(_watchdog.PingAt, Math.Max(Current.Connection.Deadline, _sender.PacedAt)));
                return deadline;
            }
        }

        public void Start(long now)
        {
            _lifecycle.Disconnect(ClientState.Connecting, "", now);
            if (_routes.IsUsable) _finder.Start("joining", now);
            else Fail(new RallyException(RallyError.Unreachable, "the token has no endpoint for this transport"));
        }

        /// <summary>Acts on the timers that have run out.</summary>
        public void Advance(long now)
        {
            if (Current?.Connection.IsDead(now) == true) Ended(Current, "the link timed out", now);
            if (_lifecycle.IsConnected && _watchdog.Alarm(now) is { } trouble)
            {
                Reconnect(trouble, now);
            }
            else if (_lifecycle.IsConnected && now >= _upgrader.Deadline)
            {
                (Target target, string reason) = _upgrader.Next(now);
                _finder.Try(target, reason, now);
            }
            _standby.Advance(_lifecycle.IsConnected, now);

            if (now >= _lifecycle.Deadline) Fail(_finder.Unreachable());
            else if (_finder.Advance(_lifecycle.IsConnected ? null : _settings.MaxAttempts, now, out bool attempted) is { } failure) Fail(failure);
            else if (attempted) _lifecycle.Attempting(_finder.Search!.Attempt, _finder.Search.Reason);
        }

        /// <summary>For an alarm that was set to a time. A client that was itself held up reads its socket before it blames the link.</summary>
        public void Woke(long due, long now)
        {
            if (now - TimerSlack <= due) return;
            long late = now - TimerSlack - due;
            _margin.RaiseTo(StallFactor * late, now);
            if (_lifecycle.IsConnected) _watchdog.Postpone(now + Math.Min(late, _settings.Silence));
        }

        /// <summary>Looks for a new link at once. A link that works is kept until another has the seat.</summary>
        public void Refresh(long now)
        {
            if (_lifecycle.IsConnected) _finder.Try(_routes.Last, "the app asked for a fresh link", now);
            else if (_finder.Search?.Refusal == null) _finder.Hurry(now);
        }

        public void Opened(long id, long now)
        {
            if (_standby.Is(id)) _standby.Opened(now);
            else _finder.Opened(id, now);
        }

        public void Lost(long id, LinkLoss loss, long now)
        {
            if (_standby.Is(id)) _standby.Failed(now);
            else if (Find(id) is { } link) Ended(link, "the link closed", now);
            else if (_finder.DialFailed(id, loss, now) && loss.Refusal != null) Refused(loss.Refusal, now);
        }

        /// <summary>Sends all that is due on the current link. Inputs leave at once, and the rest waits for a packet to ride in.</summary>
        public void Transmit(Link current, Inputs? inputs, in SnapshotHeader ack, bool wantFullSnapshot, long now)
        {
            Envelope envelope = _sender.Envelope;
            (envelope.Inputs, envelope.Ping) = (inputs, now >= _watchdog.PingAt);
            if (envelope.Ping) _watchdog.PingAt = now + (_lifecycle.IsConnected ? PingInterval : LinkSettings.ClaimInterval);
            while (envelope.Inputs != null || envelope.Ping || (now >= _sender.PacedAt && current.Connection.IsDue(now)))
            {
                (envelope.SnapshotAck, envelope.SnapshotAckRevision, envelope.WantFullSnapshot) = (ack.Tick, ack.Revision, wantFullSnapshot);
                _sender.Send(current, now);
                _watchdog.Sent(current, now);
            }
            _watchdog.Rest(current.Asleep && !current.Connection.IsExpecting && _lifecycle.IsConnected, current.Connection.Sent.RoundTrip.Smoothed, now);
        }

        /// <summary>Tells the server once that the client is going, if there is a link to tell it on.</summary>
        public void SendClose(CloseReason reason, long now)
        {
            if (Current != null) _sender.Send(Current, now, new Control { Close = new Close { Reason = reason } });
        }

        public void Fail(RallyException error) => Finish(new ClientStatus(ClientState.Failed, error.Message) { Error = error, EndReason = error.EndReason });

        /// <summary>Closes every link and dial, and enters a final state, even if a socket throws.</summary>
        public void Finish(ClientStatus status)
        {
            try
            {
                _finder.Stop();
                _standby.Stop();
                DropCurrent();
            }
            finally
            {
                _lifecycle.Set(status);
            }
        }

        /// <summary>The current link, or that of the claim.</summary>
        private Link? Find(long id) => Current?.Id == id ? Current : _claimer.Pending?.Link.Id == id ? _claimer.Pending.Link : null;

        private void DropCurrent()
        {
            if (Current != null) _carriers.Close(Current.Id);
            Current = null;
        }

        /// <summary>Drops the current link or that of the claim, and sees that another is sought.</summary>
        private void Ended(Link link, string reason, long now)
        {
            if (link != Current)
            {
                _finder.ClaimFailed(now);
                return;
            }
            DropCurrent();
            // A claim that succeeds ends the old link, and that is no trouble.
            if (_claimer.Pending == null) Reconnect(reason, now);
        }

        /// <summary>Looks for another link, and sees that the app is told.</summary>
        private void Reconnect(string reason, long now)
        {
            _finder.Start(reason, now);
            if (!_lifecycle.IsConnected) return;
            _lifecycle.Disconnect(ClientState.Reconnecting, reason, now);
            // Either the owner is still there, or the standby is about to speak.
            if (_standby.Works) _finder.Follow(_routes.Last.Endpoint);
            // A first attempt that is due will tell it.
            Search search = _finder.Search!;
            if (search.Attempts > 0 || search.AttemptAt > now) _lifecycle.Attempting(search.Attempt, reason);
        }

        /// <summary>Takes a refusal that came from a dial or a claim, and so not over the current link.</summary>
        private void Refused(RallyException refusal, long now)
        {
            // The nodes are being replaced, and one that can load the match may be next.
            if (refusal.Error == RallyError.CannotWake && Status.State == ClientState.Reconnecting) return;
            if (Current == null) Fail(refusal);
            else if (_lifecycle.IsConnected) _finder.Stop();
            else _finder.Refuse(refusal, now);
        }
    }
}
