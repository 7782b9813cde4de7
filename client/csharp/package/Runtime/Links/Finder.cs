using System;
using System.Collections.Generic;
using Rally.Transport;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>
    /// Puts the seat on a new link. A search goes in attempts, each of which dials a few targets at once. The first link
    /// to open makes the claim.
    /// </summary>
    internal sealed class Finder
    {
        // How long the likely endpoints are tried alone, while one may yet answer.
        private const long WidenAfter = 250 * Millisecond;
        // How long a lead is followed alone. Needless handshakes from all of a dead node's clients would slow its heir.
        private const long LeadTime = 150 * Millisecond;
        // So many repeats of a claim go unanswered before other links are dialled. That doubles, so that a slow server gets to answer one.
        private const int ClaimRepeats = 2, MaxDoublings = 3;
        // The time that the current link gets to bring a match's last events and its end.
        private const long RefusalGrace = Second;
        private const long FirstBackoff = 30 * Millisecond;
        private const double BackoffGrowth = 1.4;

        private readonly LinkSettings _settings;
        private readonly Margin _margin;
        private readonly Random _random;
        private readonly Routes _routes;
        // Without a search, the dialer has no dial and the claimer no claim.
        private readonly Dialer _dialer;
        private readonly Claimer _claimer;

        public Finder(LinkSettings settings, Margin margin, Random random, Routes routes, Dialer dialer, Claimer claimer) =>
            (_settings, _margin, _random, _routes, _dialer, _claimer) = (settings, margin, random, routes, dialer, claimer);

        public Search? Search { get; private set; }

        /// <summary>The answer to a claim may have to wait for a tick. It is 0 before the first welcome.</summary>
        public long TickPeriod { get; set; }

        public long Deadline => Search == null ? Never : Math.Min(Math.Min(Search.AttemptAt, Search.RefuseAt), Math.Min(_dialer.Deadline, _claimer.Deadline));

        public RallyException Unreachable() => new RallyException(RallyError.Unreachable, Search?.Failure ?? "");

        /// <summary>Sees that a search is under way which ends only with a link or a failure.</summary>
        public void Start(string reason, long now)
        {
            Search ??= new Search { Began = now, AttemptAt = now };
            if (Search.IsOptional) (Search.IsOptional, Search.Began, Search.AttemptAt, Search.Attempts) = (false, now, now, 0);
            Search.Reason = reason;
        }

        /// <summary>Dials once, beside a link that works, unless a search is under way.</summary>
        public void Try(Target target, string reason, long now)
        {
            if (Search != null) return;
            Search = new Search { Reason = reason, IsOptional = true, Began = now, AttemptAt = Never };
            _dialer.Add(target, now);
        }

        /// <summary>Brings the next attempt forward, unless a claim may yet succeed.</summary>
        public void Hurry(long now)
        {
            if (Search != null && _claimer.Pending == null) Search.AttemptAt = now;
        }

        /// <summary>Has a search begin at one endpoint, unless that is empty or every attempt has to count.</summary>
        public void Follow(Endpoint lead)
        {
            if (Search != null && _settings.MaxAttempts == null) Search.Lead = lead;
        }

        /// <summary>Puts off a search's first attempt.</summary>
        public void Hold(long until)
        {
            if (Search is { Attempts: 0, HasClaimed: false, Refusal: null }) Search.AttemptAt = until;
        }

        public void Stop()
        {
            _dialer.CloseAll();
            _claimer.Drop();
            Search = null;
        }

        /// <summary>Does what is due, within a limit on attempts, if any. A failure that it returns is final.</summary>
        public RallyException? Advance(int? limit, long now, out bool attempted)
        {
            attempted = false;
            if (Search is not { } search) return null;
            if (now >= search.RefuseAt) return search.Refusal;
            _dialer.Expire(now);
            if (now >= _claimer.Deadline) _claimer.Send(now);

            if (now >= search.AttemptAt)
            {
                NoteOverdueClaim(search, now);
                search.AttemptAt = now + Backoff(search.Attempts);
                attempted = limit == null || search.Attempts < limit;
                if (attempted) Attempt(search, now);
                else if (!_dialer.IsBusy && (_claimer.Pending == null || now >= _claimer.Pending.Made + Dialer.Timeout)) return Unreachable();
            }
            if (search.IsOptional && !_dialer.IsBusy)
            {
                Stop();
                attempted = false;
            }
            return null;
        }

        /// <summary>Claims the seat on the link that has won the race.</summary>
        public void Opened(long id, long now)
        {
            if (_dialer.Win(id) is { } winner) ClaimOn(winner, now - winner.Started, now);
        }

        /// <summary>Claims the seat on a link that is known to lead to the owner, in place of any dial or claim.</summary>
        public void Adopt(Dial open, long roundTrip, string reason, long now)
        {
            Start(reason, now);
            _dialer.CloseAll();
            _routes.SetRedirect(open.Target.Endpoint);
            ClaimOn(open, roundTrip, now);
        }

        /// <summary>Follows a redirect or notes the failure. It returns false for what is no dial of its own.</summary>
        public bool DialFailed(long id, LinkLoss loss, long now)
        {
            if (_dialer.Lose(id) is not { } loser) return false;
            if (loss.Redirect == null)
            {
                Search!.Failure = loss.Reason;
                return true;
            }
            _routes.SetRedirect(loss.Redirect);
            _dialer.Add(new Target(loss.Redirect, loser.Target.Kind), now);
            return true;
        }

        /// <summary>For a link that ended before its claim was answered.</summary>
        public void ClaimFailed(long now)
        {
            _claimer.Drop();
            Search!.AttemptAt = Math.Min(Search.AttemptAt, now + Backoff(Search.Attempts));
        }

        /// <summary>Ends the search.</summary>
        public (Link Link, string Reason) ClaimAnswered()
        {
            (Link link, string reason) = (_claimer.Take(), Search!.Reason);
            Stop();
            _routes.SetOwner(link.Target);
            return (link, reason);
        }

        /// <summary>Stops dialling, and makes Advance fail after a while. The first refusal stands.</summary>
        public void Refuse(RallyException refusal, long now)
        {
            if (Search!.Refusal != null) return;
            _dialer.CloseAll();
            _claimer.Drop();
            (Search.Refusal, Search.RefuseAt, Search.AttemptAt, Search.HasClaimed) = (refusal, now + RefusalGrace, Never, false);
        }

        private void NoteOverdueClaim(Search search, long now)
        {
            if (_claimer.Pending is not { IsOverdue: false } claim) return;
            claim.IsOverdue = true;
            search.OverdueClaims++;
            _routes.Avoid(claim.Link.Target, now);
        }

        private void Attempt(Search search, long now)
        {
            bool widen = search.Attempts > 0 && (!_dialer.IsBusy || now >= search.Began + WidenAfter);
            List<Target> targets = _routes.Ways(search.Lead);
            if (search.Attempts == 0 && targets.Count > 0) search.AttemptAt = now + LeadTime;
            else targets = _routes.Candidates(widen, fallBack: now >= search.Began + _settings.WebSocketAfter, now);

            // The repeats of handshakes under way make an attempt too, in the end.
            long latest = search.AttemptedAt + _settings.MaxBackoff;
            if (_dialer.Attempt(targets, now) || now >= latest) (search.Attempts, search.AttemptedAt) = (search.Attempts + 1, now);
            else search.AttemptAt = Math.Min(search.AttemptAt, latest);
        }

        /// <summary>Holds back the next attempt until the claim is overdue.</summary>
        private void ClaimOn(Dial winner, long roundTrip, long now)
        {
            long repeats = ClaimRepeats * LinkSettings.ClaimInterval << Math.Min(Search!.OverdueClaims, MaxDoublings);
            repeats = Math.Max(repeats, TickPeriod + LinkSettings.ClaimInterval);
            (Search.IsOptional, Search.HasClaimed) = (false, true);
            Search.AttemptAt = now + repeats + Math.Min(2 * roundTrip, Second) + _margin.At(now);
            _claimer.Begin(new Link(winner, now), now);
        }

        // The jitter spreads out the clients of a node that died.
        private long Backoff(int attempts) =>
            (long)(Math.Min(FirstBackoff * Math.Pow(BackoffGrowth, attempts), _settings.MaxBackoff) * (0.6 + 0.4 * _random.NextDouble()));
    }
}
