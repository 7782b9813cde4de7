using System;
using System.Collections.Generic;
using System.Text;
using Rally.Base;
using Rally.Snapshots;
using static Rally.Base.Durations;

namespace Rally.Play
{
    internal enum UpdateKind
    {
        // A later one of these three supersedes an earlier.
        Status,
        Quality,
        Round,

        Snapshot,
        Event,
        Reply,
        Refusal,
        /// <summary>The end of a request that someone awaits.</summary>
        Answer,
        Rejected,
        Resync,
        Frame,
        Checkpoint,
    }

    /// <summary>Something that happened. Its payload is from Payloads, and its taker's to return.</summary>
    internal struct Update
    {
        public UpdateKind Kind;
        /// <summary>A tick, a round or a command's number.</summary>
        public ulong Number;
        public ArraySegment<byte> Payload;
        public object? Subject;
    }

    /// <summary>What waits for the app's next Poll. The client's lock guards it.</summary>
    internal sealed class UpdateQueue
    {
        // With so many updates or bytes unread, reliable messages wait in the inbox.
        private const int MaxUnread = 4096, MaxUnreadBytes = 4 << 20;
        // With so many snapshots or notices unread, the oldest of the kind makes room.
        private const int MaxSnapshots = 32, MaxNotices = 256;
        // So many are kept beyond the need of the moment, and used in turn, so that a long frame allocates none.
        private const int SpareSnapshots = 8;

        private readonly Ring<Update> _updates = new Ring<Update>();
        private readonly Queue<Snapshot> _spareSnapshots = new Queue<Snapshot>();
        private int _bytes, _snapshots, _notices, _snapshotsMade;

        /// <summary>By their commands' numbers.</summary>
        public Dictionary<ulong, PendingRequest> Requests { get; } = new Dictionary<ulong, PendingRequest>();

        /// <summary>The server's, by which snapshots from now on are to be read.</summary>
        public Typed.Schema? Schema { get; set; }

        public int Count => _updates.Count;

        public bool IsBusy => Count >= MaxUnread || _bytes >= MaxUnreadBytes;

        /// <summary>Copies the payload.</summary>
        public void Add(UpdateKind kind, ulong number = 0, ReadOnlySpan<byte> payload = default, object? subject = null)
        {
            var update = new Update { Kind = kind, Number = number, Payload = Payloads.Copy(payload), Subject = subject };
            _updates.Push(update);
            Tally(update, 1);
            if (_snapshots > MaxSnapshots) Recycle((Snapshot)DropOldest(UpdateKind.Snapshot, UpdateKind.Snapshot).Subject!);
            if (_notices > MaxNotices) DropOldest(UpdateKind.Status, UpdateKind.Round);
        }

        public Update Take() => RemoveAt(0);

        public void Snapshot(ulong epoch, ulong tick, EntityTable entities, long now)
        {
            Snapshot snapshot = _spareSnapshots.Count > 0 && _snapshotsMade >= RecentSnapshots.MaxKept + SpareSnapshots ? _spareSnapshots.Dequeue() : NewSnapshot();
            snapshot.Fill(epoch, tick, ToSpan(now), entities, Schema);
            Add(UpdateKind.Snapshot, subject: snapshot);
        }

        public void Recycle(Snapshot snapshot) => _spareSnapshots.Enqueue(snapshot);

        public void Checkpoint(Wire.LockstepCheckpoint checkpoint) => Add(UpdateKind.Checkpoint, subject: checkpoint);

        public void Status(ClientStatus status)
        {
            if (status.IsFinal) FailAll(RequestError.Closed, "the client has stopped: " + status.Reason);
            Add(UpdateKind.Status, subject: status);
        }

        public void Resync()
        {
            FailAll(RequestError.Lost, "the reply may have been lost in a resync");
            Add(UpdateKind.Resync);
        }

        public void Reply(Wire.Reply reply)
        {
            if (!Requests.Remove(reply.Command, out PendingRequest? request))
            {
                Add(reply.Refused ? UpdateKind.Refusal : UpdateKind.Reply, reply.Command, reply.Payload);
                return;
            }
            if (reply.Refused) request.Failure = new RequestException(RequestError.Refused, Encoding.UTF8.GetString(reply.Payload.AsSpan().ToArray()));
            Add(UpdateKind.Answer, payload: reply.Payload, subject: request);
        }

        public void Rejected(ulong command)
        {
            if (Requests.Remove(command, out PendingRequest? request)) Fail(request, RequestError.Rejected, "the command was rejected");
            Add(UpdateKind.Rejected, command);
        }

        /// <summary>For an app that may never poll again.</summary>
        public void CompleteAnswers()
        {
            for (int i = 0; i < Count; i++) (_updates[i].Subject as PendingRequest)?.Complete(_updates[i].Payload);
        }

        private Snapshot NewSnapshot()
        {
            _snapshotsMade++;
            return new Snapshot();
        }

        private void FailAll(RequestError error, string message)
        {
            foreach (PendingRequest request in Requests.Values) Fail(request, error, message);
            Requests.Clear();
        }

        private void Fail(PendingRequest request, RequestError error, string message)
        {
            request.Failure = new RequestException(error, message);
            Add(UpdateKind.Answer, subject: request);
        }

        private Update DropOldest(UpdateKind first, UpdateKind last)
        {
            int index = 0;
            while (_updates[index].Kind < first || _updates[index].Kind > last) index++;
            return RemoveAt(index);
        }

        private Update RemoveAt(int index)
        {
            Update update = _updates.RemoveAt(index);
            Tally(update, -1);
            return update;
        }

        private void Tally(in Update update, int sign)
        {
            _bytes += sign * (update.Subject is Wire.LockstepCheckpoint checkpoint ? checkpoint.Save.Count : update.Payload.Count);
            if (update.Kind == UpdateKind.Snapshot) _snapshots += sign;
            else if (update.Kind <= UpdateKind.Round) _notices += sign;
        }
    }
}
