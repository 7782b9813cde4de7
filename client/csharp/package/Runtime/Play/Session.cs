using System;
using Rally.Reliable;
using Rally.Wire;

namespace Rally.Play
{
    /// <summary>All of a client's play that outlasts a link. It knows nothing of how links are found.</summary>
    internal sealed class Session
    {
        private readonly UpdateQueue _app;
        private Playout? _playout;
        // It is 0 before the game has started. It only rises, but for the first that is named after a resync, since a
        // match that was rewound may be in an earlier one.
        private uint _round;
        private bool _roundMayFall;
        // The first that came. The session is over once the messages that it names have.
        private End? _end;

        public Session(UpdateQueue app) => (_app, Channel) = (app, new Channel(app));

        public Channel Channel { get; }

        public InputStream Inputs { get; } = new InputStream();

        public SnapshotStream Snapshots { get; } = new SnapshotStream();

        /// <summary>The newest.</summary>
        public Welcome? Welcome { get; private set; }

        /// <summary>The envelopes whose messages the inbox did not take.</summary>
        public long Unkept { get; private set; }

        /// <summary>The match's end, once the app has every message that comes before it.</summary>
        public End? End => Channel.Inbox.Position >= _end?.LastMessage ? _end : null;

        /// <summary>The part of a resume that says where play stands. It is null before the first Attach.</summary>
        public Resume? Progress() => Welcome == null ? null : new Resume
        {
            Position = Channel.Inbox.Position, SnapshotEpoch = Snapshots.Epoch, SnapshotTick = Snapshots.View.Tick,
            FirstPending = Channel.Outbox.Position + 1, PendingCount = (uint)Channel.Outbox.Count,
        };

        /// <summary>Moves play to a link that was welcomed. If messages were lost it returns true, and the caller owes a resync.</summary>
        public bool Attach(Connection connection, Welcome welcome, Resume? request)
        {
            if (Welcome?.Epoch != welcome.Epoch)
            {
                var timeline = new Timeline(welcome.TickRate);
                Inputs.NewEpoch(timeline);
                Snapshots.NewEpoch(welcome.Epoch);
                _playout = new Playout(timeline, welcome.SnapshotRate);
            }
            Welcome = welcome;
            _roundMayFall |= welcome.Resync;
            bool deltas = welcome.Features.Contains(Feature.Deltas);
            Inputs.NewLink(compact: deltas);
            Snapshots.NewLink(deltas);

            bool gap = Channel.Align(welcome, request);
            connection.Attach(Channel.Outbox);
            return gap;
        }

        /// <summary>Takes the start, reset and end of a control message, before the rest of its envelope.</summary>
        public void ApplyControl(Control control)
        {
            BeginRound(control.Start);
            BeginRound(control.Reset);
            _end ??= control.End;
            Inputs.Stopped = _end != null;
        }

        /// <summary>Takes the messages, report and snapshot of an envelope, and acknowledges it if its messages were kept.</summary>
        public void Receive(Connection connection, Envelope envelope, LinkLevel level, long now)
        {
            // With no inputs to ride on, a snapshot's acknowledgement needs a packet of its own.
            if (Channel.Inbox.Accept(envelope.Messages)) connection.Keep(envelope.Seq, Connection.WantsAck(envelope) || (envelope.Snapshot != null && !Inputs.IsRunning), now);
            else Unkept++;
            if (envelope.Report != null) Inputs.ApplyReport(envelope.Report, connection.Sent, now);
            Channel.Deliver(evenIfBusy: _end != null);

            if (envelope.Snapshot != null && Snapshots.Receive(envelope.Snapshot, now))
            {
                // One that was sent again, or long after its tick, says nothing of the link's delay.
                if (!Inputs.Asleep) _playout!.Arrived(Snapshots.View.Tick, level, now);
                _app.Snapshot(Snapshots.Epoch, Snapshots.View.Tick, Snapshots.View.Entities, now);
            }
            connection.SetPosition(Channel.Inbox.Position, now);
        }

        /// <summary>Makes the inputs that are due, and gives those for a packet on the attached link, if there is one.</summary>
        public Inputs? Advance(Connection? connection, long now) => Inputs.Advance(connection?.Sent, Math.Max(_round, 1), now);

        /// <summary>The tick to show now. It is past the newest snapshot only briefly, and 0 before the first of an epoch.</summary>
        public double ViewTick(LinkLevel level, long now)
        {
            ulong newest = Snapshots.View.Tick;
            return newest == 0 || Inputs.Asleep ? newest : _playout!.ViewTick(newest, level, now);
        }

        private void BeginRound(Round? round)
        {
            if (round == null || round.RoundValue == 0 || round.MatchId != Welcome!.MatchId) return;
            bool isNew = round.RoundValue > _round || (_roundMayFall && round.RoundValue < _round);
            _roundMayFall = false;
            if (!isNew) return;
            if (_round > 0) Inputs.History.Clear();
            _round = round.RoundValue;
            _app.Add(UpdateKind.Round, _round);
        }
    }
}
