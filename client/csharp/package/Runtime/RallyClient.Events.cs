using System;
using System.Linq;
using Rally.Base;
using Rally.Play;
using Rally.Typed;

namespace Rally
{
    /// <summary>Takes an event's bytes, which are valid during the call, and the tick that made it.</summary>
    public delegate void EventBytesHandler(ReadOnlySpan<byte> payload, ulong tick);

    /// <summary>Takes the game's answer to a command. If it is a refusal, the payload is the reason, in UTF-8.</summary>
    public delegate void ReplyHandler(ulong command, ReadOnlySpan<byte> payload, bool refused);

    /// <summary>Takes a snapshot, and the one that was given before it, if any.</summary>
    public delegate void SnapshotHandler(Snapshot snapshot, Snapshot? previous);

    // What the game is told.
    public sealed partial class RallyClient
    {
        // It is replaced and never changed, so that a handler may subscribe or unsubscribe.
        private Subscription[] _subscriptions = Array.Empty<Subscription>();
        private bool _polling;

        /// <summary>The state has changed, or there is a further attempt to connect. A final status is the last event of all.</summary>
        public event Action<ClientStatus>? StatusChanged;

        /// <summary>A snapshot has come. An app that stops polling keeps the newest 32.</summary>
        public event SnapshotHandler? SnapshotReceived;

        /// <summary>A reliable message from the game, as bytes. Each comes once, in order. <see cref="On{T}"/> gives typed ones.</summary>
        public event EventBytesHandler? EventReceived;

        /// <summary>The game has answered a command that no request is waiting on.</summary>
        public event ReplyHandler? ReplyReceived;

        /// <summary>Events were missed for good, or the match went back to a stored checkpoint. Rebuild from the next snapshot.</summary>
        public event Action? Resynced;

        /// <summary>A round has begun. The first comes when the game starts.</summary>
        public event Action<int>? RoundStarted;

        /// <summary>The command of a number had no effect, because it did not fit the schema or the game panicked on it. For an input, that is 0.</summary>
        public event Action<ulong>? CommandRejected;

        /// <summary>The link's level has changed.</summary>
        public event Action<LinkQuality>? QualityChanged;

        internal Lockstep? Lockstep { get; set; }

        internal bool HasPolled { get; private set; }

        /// <summary>Calls a handler, from <see cref="Poll"/>, with each event of a type, until the result is disposed of.</summary>
        public IDisposable On<T>(Action<T> handler) where T : struct, IEvent
        {
            Field type = default(T).EventType;
            var subscription = new Subscription(this, payload =>
            {
                if (Tagged.TryRead(type, payload, out T value)) handler(value);
            });
            _subscriptions = _subscriptions.Append(subscription).ToArray();
            return subscription;
        }

        /// <summary>Raises the events for all that has happened since the last call, and moves the interpolation on. Call it once a frame.</summary>
        /// <remarks>
        /// No event is raised before the first call, so a handler that is added by then misses nothing. It throws only what a
        /// handler throws, and the next call then goes on with the next event.
        /// </remarks>
        public void Poll()
        {
            if (_polling) throw new InvalidOperationException("Poll was called from one of its own handlers, or from two threads at once.");
            _polling = HasPolled = true;
            try
            {
                int waiting;
                using (Engine.Turn turn = _engine.Look())
                {
                    _recent.Recycle(turn.Machine.Updates);
                    waiting = turn.Machine.Updates.Count;
                }
                for (; waiting > 0 && TryTake(out Update update); waiting--)
                {
                    Raise(update);
                    Payloads.Return(update.Payload);
                }
                MoveView();
            }
            finally
            {
                _polling = false;
            }
        }

        private bool TryTake(out Update update)
        {
            bool wasBusy;
            using (Engine.Turn turn = _engine.Look())
            {
                UpdateQueue updates = turn.Machine.Updates;
                update = default;
                if (updates.Count == 0) return false;
                (wasBusy, update) = (updates.IsBusy, updates.Take());
            }
            if (wasBusy)
            {
                using Engine.Turn turn = _engine.Begin();
                turn.Machine.Deliver(turn.Now);
            }
            return true;
        }

        private void Raise(in Update update)
        {
            switch (update.Kind)
            {
                case UpdateKind.Status: StatusChanged?.Invoke((ClientStatus)update.Subject!); break;
                case UpdateKind.Quality: QualityChanged?.Invoke((LinkQuality)update.Subject!); break;
                case UpdateKind.Round: RoundStarted?.Invoke((int)update.Number); break;
                case UpdateKind.Snapshot: RaiseSnapshot((Snapshot)update.Subject!); break;
                case UpdateKind.Event: RaiseEvent(update.Payload, update.Number); break;
                case UpdateKind.Reply: ReplyReceived?.Invoke(update.Number, update.Payload, refused: false); break;
                case UpdateKind.Refusal: ReplyReceived?.Invoke(update.Number, update.Payload, refused: true); break;
                case UpdateKind.Answer: ((PendingRequest)update.Subject!).Complete(update.Payload); break;
                case UpdateKind.Rejected: CommandRejected?.Invoke(update.Number); break;
                case UpdateKind.Resync: Resynced?.Invoke(); break;
                case UpdateKind.Frame: Lockstep?.Step(update.Payload); break;
                case UpdateKind.Checkpoint: Lockstep?.Load((Wire.LockstepCheckpoint)update.Subject!); break;
            }
        }

        private void RaiseSnapshot(Snapshot snapshot)
        {
            Snapshot? previous = _recent.Newest;
            _recent.Add(snapshot);
            if (!_interpolates) SetTickOnScreen(snapshot.Tick);
            SnapshotReceived?.Invoke(snapshot, previous);
        }

        private void RaiseEvent(ArraySegment<byte> payload, ulong tick)
        {
            EventReceived?.Invoke(payload, tick);
            foreach (Subscription subscription in _subscriptions) subscription.Offer?.Invoke(payload);
        }

        private sealed class Subscription : IDisposable
        {
            private readonly RallyClient _client;

            public Subscription(RallyClient client, Action<ArraySegment<byte>> offer) => (_client, Offer) = (client, offer);

            public Action<ArraySegment<byte>>? Offer { get; private set; }

            public void Dispose() => (Offer, _client._subscriptions) = (null, _client._subscriptions.Where(other => other != this).ToArray());
        }
    }
}
