using System;
using System.Buffers.Binary;
using System.Text;
using Rally.Base;
using Rally.Links;
using Rally.Platform;
using Rally.Reliable;
using Rally.Transport;
using Rally.Typed;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Play
{
    /// <summary>
    /// A client as a state machine, with no thread or lock. It joins the link manager, which keeps the seat on a link, to
    /// the session, which plays on it, and sets the order in which they act. After any call, Wake is owed at Deadline.
    /// </summary>
    internal sealed class Machine : ILinkObserver
    {
        // Nothing answers a leave.
        private const int LeaveCopies = 3;

        // The held input as the app set it. If it is typed, each link's schema may lay it out differently.
        private readonly ByteBuffer _input = new ByteBuffer(), _converted = new ByteBuffer();
        private Typed.Field? _inputType;
        private ulong _viewTick;

        public Machine(SeatToken seat, LinkSettings settings, INetwork network, ICrypto crypto, IAlarm alarm)
        {
            var seed = new byte[8];
            crypto.FillRandom(seed);
            Session = new Session(Updates);
            Carriers = new Carriers(seat, network, crypto, alarm, this);
            Links = new LinkManager(settings, Carriers, Session.Progress, Notify, BinaryPrimitives.ReadUInt64LittleEndian(seed));
        }

        public UpdateQueue Updates { get; } = new UpdateQueue();

        public Carriers Carriers { get; }

        /// <summary>While it has a current link, that is the one to which the session is attached.</summary>
        public LinkManager Links { get; }

        public Session Session { get; }

        /// <summary>It is null before the first welcome.</summary>
        public MatchInfo? Info { get; private set; }

        public long Deadline => Links.IsActive ? Math.Min(Math.Min(Links.Deadline, Session.Inputs.Deadline), Carriers.Deadline) : Never;

        /// <summary>Does all that is due, for an alarm that was set to a time.</summary>
        public void Wake(long due, long now)
        {
            if (!Links.IsActive) return;
            Links.Woke(due, now);
            Carriers.Advance(now);
            Advance(now);
        }

        public void Advance(long now)
        {
            if (Links.IsActive) Links.Advance(now);
            if (Links.IsActive) Transmit(now);
        }

        /// <summary>Ends the session. The server holds the seat for a while, unless the player leaves.</summary>
        public void Close(bool leave, long now)
        {
            if (!Links.IsActive) return;
            for (int i = 0; leave && i < LeaveCopies; i++) Links.SendClose(CloseReason.Leave, now);
            Links.Finish(new ClientStatus(ClientState.Closed, leave ? "left" : "closed"));
        }

        public void SetInput(ReadOnlySpan<byte> input, Typed.Field? type, ulong viewTick)
        {
            if (input.Length > Limits.MaxInput) throw new RallyException(RallyError.TooLarge, $"an input of {input.Length} bytes is over the limit of {Limits.MaxInput}");
            if (Session.Welcome!.Spectator && !input.IsEmpty) throw new RallyException(RallyError.Spectator);
            _input.Set(input);
            (_inputType, _viewTick) = (type, viewTick);
            HoldInput();
        }

        /// <summary>Queues a copy of a command, and returns its number.</summary>
        public ulong Send(ReadOnlySpan<byte> command, long now)
        {
            if (command.Length > Limits.MaxCommand) throw new RallyException(RallyError.TooLarge, $"a command of {command.Length} bytes is over the limit of {Limits.MaxCommand}");
            if (WhyNotToSend(command.Length) is { } error) throw new RallyException(error);
            return Push(MessageKind.Unspecified, Session.Channel.CommandTick, command, now);
        }

        /// <summary>Gives the server a lockstep state's hash to check, if it can. The server asks again soon.</summary>
        public void ReportHash(ulong tick, uint hash, long now)
        {
            byte[] report = new HashReport { Tick = tick, Hash = hash }.ToArray();
            if (WhyNotToSend(report.Length) == null) Push(MessageKind.HashReport, 0, report, now);
        }

        /// <summary>Hands over the messages that were held back while the app was busy.</summary>
        public void Deliver(long now)
        {
            Session.Channel.Deliver(evenIfBusy: false);
            Links.Current?.Connection.SetPosition(Session.Channel.Inbox.Position, now);
        }

        void ILinkObserver.Opened(long link, long now) => Links.Opened(link, now);

        void ILinkObserver.Lost(long link, LinkLoss loss, long now) => Links.Lost(link, loss, now);

        public void Receive(long link, ArraySegment<byte> packet, long now)
        {
            if (!Links.Receive(link, packet, now, out Arrival arrival)) return;
            if (arrival.Welcome != null) Seat(arrival.Welcome, arrival.Claim!, now);
            if (arrival.Link == Links.Current) Apply(arrival.Link, arrival.Envelope, now);
            Links.ApplyClose(arrival.Link, arrival.Envelope.Control, now);
            if (arrival.Welcome == null) return;
            foreach (byte[] early in arrival.Claim!.Early) Receive(link, early, now);
        }

        private void Seat(Welcome welcome, Claim claim, long now)
        {
            Updates.Schema = Links.Schema;
            Info = new MatchInfo(welcome, claim.Link.Target.Kind);
            HoldInput();
            // The app hears that it is connected before it hears of a gap.
            bool gap = Session.Attach(claim.Link.Connection, welcome, claim.Request);
            Links.Seat(welcome, resumed: claim.Request != null, now);
            if (gap) Session.Channel.Resync();
        }

        /// <summary>Takes an envelope from the link that holds the seat.</summary>
        private void Apply(Link link, Envelope envelope, long now)
        {
            Links.Heard(envelope, now);
            if (envelope.Control != null)
            {
                Session.ApplyControl(envelope.Control);
                if (Links.ApplyStatus(envelope.Control.Status, now)) Updates.Add(UpdateKind.Quality, subject: Links.Quality);
                Session.Inputs.Asleep = link.Asleep;
            }
            Session.Receive(link.Connection, envelope, Links.Level, now);
            if (Session.End is { } end)
            {
                Links.SendClose(CloseReason.Unspecified, now);
                string result = Encoding.UTF8.GetString(Session.Channel.Result ?? end.Result.AsSpan().ToArray());
                Links.Finish(new ClientStatus(ClientState.Closed, end.Reason) { EndReason = end.Reason, Result = result });
            }
            // A burst of envelopes must not outrun the ack bits.
            else if (link.Connection.IsAckOverdue(now))
            {
                Transmit(now);
            }
        }

        private void Transmit(long now)
        {
            Link? current = Links.Current;
            Inputs? inputs = Session.Advance(current?.Connection, now);
            if (current != null) Links.Transmit(current, inputs, Session.Snapshots.Ack, Session.Snapshots.WantFull, now);
        }

        private void HoldInput()
        {
            ArraySegment<byte> input = _input.Segment;
            if (_inputType != null && input.Count > 0) input = Translator.Input(_inputType, Links.Schema?.Input, input, _converted);
            Session.Inputs.Hold(input.Count <= Limits.MaxInput ? input : default, _viewTick);
        }

        private RallyError? WhyNotToSend(int size) =>
            !Links.IsActive ? RallyError.Closed : Session.Welcome!.Spectator ? RallyError.Spectator : Session.Channel.HasRoomFor(size) ? (RallyError?)null : RallyError.Backlog;

        private ulong Push(MessageKind kind, ulong tick, ReadOnlySpan<byte> payload, long now)
        {
            ulong number = Session.Channel.Outbox.Push(kind, tick, payload);
            Transmit(now);
            return number;
        }

        /// <summary>Sees that a final status is the last that the app is told.</summary>
        private void Notify(ClientStatus status)
        {
            if (status.IsFinal) Session.Channel.Deliver(evenIfBusy: true);
            Updates.Status(status);
        }
    }
}
