using System;
using System.Threading;
using System.Threading.Tasks;
using Rally.Links;
using Rally.Platform;
using Rally.Transport;
using static Rally.Base.Durations;

namespace Rally.Play
{
    /// <summary>Runs a Machine under a lock, from its alarm and for the app's threads.</summary>
    internal sealed class Engine
    {
        private readonly object _gate = new object();
        private readonly IClock _clock;
        private readonly IAlarm _alarm;
        private readonly Machine _machine;
        private readonly TaskCompletionSource<ClientStatus> _stopped = new TaskCompletionSource<ClientStatus>(TaskCreationOptions.RunContinuationsAsynchronously);
        private Action<ClientStatus>? _joinEnded;
        // The machine's deadline, as the alarm was last told.
        private long _due = Never;
        private bool _leaving;

        public Engine(SeatToken seat, ClientOptions options)
        {
            var settings = new LinkSettings(options);
            _clock = options.Clock;
            _alarm = _clock.CreateAlarm(Ring);
            _machine = new Machine(seat, settings, options.Network, options.Crypto, _alarm);
        }

        /// <summary>Ends with the final status.</summary>
        public Task<ClientStatus> Stopped => _stopped.Task;

        /// <summary>Begins to connect. The action is called once, in the lock, when the client is seated or has stopped.</summary>
        public void Start(Action<ClientStatus> joinEnded)
        {
            using Turn turn = Begin();
            _joinEnded = joinEnded;
            _machine.Links.Start(turn.Now);
        }

        /// <summary>Takes the lock, for a call that may change the machine.</summary>
        public Turn Begin() => new Turn(this, settles: true);

        /// <summary>Takes the lock, for a call that cannot bring the deadline forward.</summary>
        public Turn Look() => new Turn(this, settles: false);

        /// <summary>Gives up the seat, as soon as the last commands have committed.</summary>
        public void Leave()
        {
            using Turn turn = Begin();
            _leaving = true;
        }

        private void Ring()
        {
            using Turn turn = Begin();
            long due = _due;
            _due = Never;
            try
            {
                _machine.Wake(due, turn.Now);
            }
            catch (Exception error) when (error is not ThreadAbortException)
            {
                // On this thread, it would end the process.
                Abort(error);
            }
        }

        private void Abort(Exception cause)
        {
            try
            {
                if (_machine.Links.IsActive) _machine.Links.Fail(new RallyException(RallyError.Internal, cause.Message, cause));
            }
            catch (Exception error) when (error is not ThreadAbortException)
            {
                // Closing the sockets has failed too. The status has the first cause.
            }
        }

        /// <summary>Acts on what a call has changed.</summary>
        private void Settle(long now)
        {
            if (_leaving && _machine.Links.Status.State == ClientState.Connected && _machine.Session.Channel.Outbox.Count == 0) _machine.Close(leave: true, now);

            ClientStatus status = _machine.Links.Status;
            if (_joinEnded != null && (status.IsFinal || _machine.Info != null))
            {
                _joinEnded(status);
                _joinEnded = null;
            }
            if (status.IsFinal && _stopped.TrySetResult(status)) _alarm.Dispose();

            // A deadline that has passed says nothing of how late the alarm is.
            long deadline = Math.Max(_machine.Deadline, now);
            if (deadline >= _due) return;
            _due = deadline;
            _alarm.RingBy(ToSpan(deadline));
        }

        /// <summary>The lock, until it is disposed of.</summary>
        public readonly ref struct Turn
        {
            private readonly Engine _engine;
            private readonly bool _settles;

            public Turn(Engine engine, bool settles)
            {
                (_engine, _settles) = (engine, settles);
                Monitor.Enter(engine._gate);
                Now = FromSpan(engine._clock.Now);
            }

            public long Now { get; }

            public Machine Machine => _engine._machine;

            public void Dispose()
            {
                try
                {
                    if (_settles) _engine.Settle(Now);
                }
                finally
                {
                    Monitor.Exit(_engine._gate);
                }
            }
        }
    }
}
