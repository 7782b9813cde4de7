using System;
using Rally.Base;
using Rally.Reliable;
using Rally.Wire;

namespace Rally.Play
{
    /// <summary>A session's reliable messages, in both directions. It outlives links and owners.</summary>
    internal sealed class Channel
    {
        // These bound the commands that have not committed.
        private const int MaxBacklog = 8192, MaxBacklogBytes = 4 << 20;

        private readonly UpdateQueue _app;
        private readonly LockstepJoiner _joiner = new LockstepJoiner();
        private readonly Rejected _rejected = new Rejected();
        private readonly Reply _reply = new Reply();
        private readonly Frame _frame = new Frame();

        public Channel(UpdateQueue app) => _app = app;

        public Outbox Outbox { get; } = new Outbox();

        /// <summary>What a busy app has not taken stays within its window, and the server keeps the rest.</summary>
        public Inbox Inbox { get; } = new Inbox();

        /// <summary>The tick that a command is meant for, from the newest lockstep frame.</summary>
        public ulong CommandTick { get; private set; }

        /// <summary>One that was too large for the match's end.</summary>
        public byte[]? Result { get; private set; }

        public long Frames { get; private set; }

        public long Resyncs { get; private set; }

        public bool HasRoomFor(int size) => Outbox.Count < MaxBacklog && Outbox.Bytes + size <= MaxBacklogBytes;

        /// <summary>Takes up where a welcome says that the seat stands, and tells whether messages were lost either way.</summary>
        public bool Align(Welcome welcome, Resume? request)
        {
            // Positions that do not meet mean a gap, whether or not the server has said so.
            bool Skipped() => welcome.NextMessage > Inbox.Position + 1;
            bool first = request == null, rewound = welcome.NextCommand < request?.FirstPending;
            bool gap = welcome.Resync || rewound || (!first && Skipped());
            // What a busy app has not taken comes before the gap, and may close it.
            if (gap) Deliver(evenIfBusy: true);

            if (first || welcome.Resync || Skipped())
            {
                Inbox.Reset(welcome.NextMessage);
                _joiner.Reset();
            }
            Inbox.DropWaiting();
            if (first || rewound) Outbox.Renumber(welcome.NextCommand);
            Outbox.Release(welcome.NextCommand - 1);
            return gap;
        }

        public void Deliver(bool evenIfBusy)
        {
            while ((evenIfBusy || !_app.IsBusy) && Inbox.TryTake(out WholeMessage message))
            {
                if (!Dispatch(message))
                {
                    // The message cannot be had again, and there is never a silent gap.
                    _joiner.Reset();
                    Resync();
                }
                Payloads.Return(message.Payload);
            }
        }

        public void Resync()
        {
            Resyncs++;
            _app.Resync();
        }

        /// <summary>Returns false if a message makes no sense. One of an unknown kind is skipped.</summary>
        private bool Dispatch(in WholeMessage message)
        {
            switch (message.Kind)
            {
                case MessageKind.Unspecified:
                    _app.Add(UpdateKind.Event, message.Tick, message.Payload);
                    return true;
                case MessageKind.Rejected:
                    if (!_rejected.TryParse(message.Payload)) return false;
                    if (_rejected.Commands.Count == 0) _app.Rejected(0);
                    foreach (ulong command in _rejected.Commands) _app.Rejected(command);
                    return true;
                case MessageKind.Reply:
                    if (!_reply.TryParse(message.Payload)) return false;
                    _app.Reply(_reply);
                    return true;
                case MessageKind.Result:
                    Result = message.Payload.AsSpan().ToArray();
                    return true;
                case MessageKind.FramePiece:
                    return _joiner.AddFramePiece(message.Payload);
                case MessageKind.Frame:
                    ArraySegment<byte> encoded = _joiner.EndFrame(message.Payload);
                    if (!_frame.TryParse(encoded)) return false;
                    CommandTick = _frame.Tick + _frame.InputDelay;
                    Frames++;
                    _app.Add(UpdateKind.Frame, _frame.Tick, encoded);
                    return true;
                case MessageKind.Checkpoint:
                    bool valid = _joiner.AddChunk(message.Payload, out Wire.LockstepCheckpoint? checkpoint);
                    if (checkpoint != null) _app.Checkpoint(checkpoint);
                    return valid;
                default:
                    return true;
            }
        }
    }
}
