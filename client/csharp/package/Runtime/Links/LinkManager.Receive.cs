using System;
using Rally.Reliable;
using Rally.Transport;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>An envelope that a link has taken. Its control may be kept, and the rest is valid until the next Receive.</summary>
    internal struct Arrival
    {
        public Link Link;
        public Envelope Envelope;

        /// <summary>It is set, with Claim, if the envelope answers the claim.</summary>
        public Welcome? Welcome;
        public Claim? Claim;
    }

    // What the server says about links.
    internal sealed partial class LinkManager
    {
        // A link that survives an outage this long is replaced anyway. Both ends would take it for a bad one for seconds.
        private const long LongOutage = 500 * Millisecond;

        private readonly Envelope _incoming = new Envelope();
        // That of the last welcome.
        private ulong _epoch;

        public long Resumes { get; private set; }

        /// <summary>The envelopes that were malformed or repeated.</summary>
        public long Dropped { get; private set; }

        /// <summary>
        /// Returns false if there is nothing more to do with a packet. Otherwise the caller goes on with Seat if there is a
        /// welcome; with Heard and ApplyStatus if the link is then Current; with ApplyClose; and with the claim's early packets.
        /// </summary>
        public bool Receive(long id, ArraySegment<byte> packet, long now, out Arrival arrival)
        {
            arrival = default;
            Link? link = Find(id);
            if (link != null && HalfJoiner.IsHalf(packet) && !link.Halves.TryJoin(ref packet)) return false;
            if ((link == null && !_standby.Is(id)) || Decode(packet) is not { } envelope) return false;
            if (link == null || packet.Count == 0 || envelope.Control?.Takeover != null)
            {
                HeardStandby(id, envelope.Control?.Takeover, now);
                return false;
            }

            (arrival.Link, arrival.Envelope) = (link, envelope);
            if (link != Current)
            {
                arrival.Claim = _claimer.Pending!;
                if (arrival.Claim.Collect(envelope.Control?.Schema) is { } answer)
                {
                    arrival.Claim.Hold(packet);
                    return Receive(id, answer, now, out arrival);
                }
                arrival.Welcome = _claimer.AnswerIn(envelope.Control);
                if (arrival.Welcome != null && !_claimer.LearnSchema(arrival.Welcome, packet)) return false;
                if (arrival.Welcome == null && !EndsLink(envelope.Control))
                {
                    // A claim acknowledges nothing that comes before its answer.
                    arrival.Claim.Hold(packet);
                    return false;
                }
            }

            if (!link.Connection.Receive(envelope, now))
            {
                Dropped++;
                return false;
            }
            if (arrival.Welcome == null && link != Current) link.Connection.Keep(envelope.Seq, wantsAck: true, now);
            return true;
        }

        /// <summary>Makes the link whose claim was answered the current one.</summary>
        public void Seat(Welcome welcome, bool resumed, long now)
        {
            (Link link, string reason) = _finder.ClaimAnswered();
            DropCurrent();
            (Current, _epoch) = (link, welcome.Epoch);
            link.Cuts = link.Target.Kind == TransportKind.Udp && welcome.Features.Contains(Feature.Halves);
            _finder.TickPeriod = Second / welcome.TickRate;
            // Whatever ended the old link, such as a change of network, may have ended this one too.
            _standby.Stop();
            _watchdog.Reset(now);
            _upgrader.Reset(link.Target, now);
            if (resumed) Resumes++;
            _lifecycle.SeatHold = welcome.SeatHoldMs * Millisecond;
            _lifecycle.Set(new ClientStatus(ClientState.Connected, reason) { Resumed = resumed });
        }

        /// <summary>Takes an envelope from the current link as a sign of life, which may end a false alarm.</summary>
        public void Heard(Envelope envelope, long now)
        {
            bool works = !EndsLink(envelope.Control) && _watchdog.Heard(envelope.Ack, now);
            if (works && !_lifecycle.IsConnected) CameBack(now);
            Current!.Meter.Update(Current.Connection.Sent, now);
        }

        /// <summary>Takes a status from the current link, and tells whether Level has changed.</summary>
        public bool ApplyStatus(Status? status, long now)
        {
            if (status == null || status.Revision <= Current!.Revision) return false;
            (Current.Revision, Current.Asleep) = (status.Revision, status.Asleep);
            _routes.SetStandby(Transport.Endpoint.Of(status.Standby));
            _standby.Aim(status.Standby, Current.Target.Kind, now);
            return _upgrader.SetLevel((LinkLevel)Math.Clamp((int)status.Level, 0, (int)LinkLevel.Bad), now);
        }

        /// <summary>Ends a link, if a control message from it holds a redirect or a close.</summary>
        public void ApplyClose(Link link, Control? control, long now)
        {
            if (!EndsLink(control) || !IsActive) return;
            // Without an acknowledgement the server would go on repeating itself.
            _sender.Send(link, now);
            if (control!.Redirect != null) Redirected(link, control.Redirect.To, now);
            else if (LinkLoss.RefusalOf(control.Close!) is not { } refusal) Ended(link, control.Close!.Detail != "" ? control.Close.Detail : "the server closed the link", now);
            else if (link == Current) Fail(refusal);
            else Refused(refusal, now);
        }

        private static bool EndsLink(Control? control) => control?.Redirect != null || control?.Close != null;

        private Envelope? Decode(ArraySegment<byte> packet)
        {
            if (packet.Count > Limits.MaxEnvelope || !_incoming.TryParse(packet))
            {
                Dropped++;
                return null;
            }
            if (_incoming.Control == null) return _incoming;
            // A control is rare, and outlives its packet.
            var own = new Envelope();
            own.TryParse(packet.AsSpan().ToArray());
            return own;
        }

        /// <summary>Takes what a standby says on a standby link, which may since have been claimed on.</summary>
        private void HeardStandby(long id, Takeover? takeover, long now)
        {
            if (_standby.Is(id) && takeover?.Epoch > _epoch && _finder.Search?.Refusal == null)
            {
                // The old owner can commit nothing more, so its link is of no use even if it works.
                const string reason = "the match has moved to its standby";
                DropCurrent();
                _finder.Adopt(_standby.Take(), _standby.RoundTrip, reason, now);
                Reconnect(reason, now);
            }
            else if (_standby.Is(id))
            {
                _standby.Answered(now);
            }
            else if (takeover != null && _claimer.Pending?.Link.Id == id)
            {
                // The notice is repeated until a claim arrives.
                _claimer.Send(now);
            }
        }

        private void CameBack(long now)
        {
            if (!_finder.Search!.HasClaimed)
            {
                _finder.Stop();
                if (now - _lifecycle.DisconnectedAt >= LongOutage + 4 * _margin.At(now)) _finder.Try(Current!.Target, "a fresh link after an outage", now);
                _margin.RaiseTo(_margin.At(now) + _settings.Silence / 2, now);
            }
            _lifecycle.Set(new ClientStatus(ClientState.Connected, "the link came back") { Resumed = true });
        }

        private void Redirected(Link link, Route? route, long now)
        {
            var to = Transport.Endpoint.Of(route);
            _routes.SetRedirect(to);
            if (!link.Target.IsSame(new Target(to, link.Target.Kind))) _routes.Avoid(link.Target, now);
            if (link == Current) _finder.Hurry(now);
            Ended(link, "the match is moving to another node", now);
            _finder.Follow(to);
            if (_standby.LeadsTo(route?.StandbyId ?? 0)) _finder.Hold(now + StandbyLink.TakeoverWait);
        }
    }
}
