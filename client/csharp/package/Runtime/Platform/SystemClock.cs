using System;
using System.Diagnostics;
using System.Threading;

namespace Rally.Platform
{
    /// <summary>Real time. Each alarm has a thread of its own, so that a busy thread pool does not make inputs late.</summary>
    public sealed class SystemClock : IClock
    {
        private readonly Stopwatch _watch = Stopwatch.StartNew();

        /// <inheritdoc/>
        public TimeSpan Now => _watch.Elapsed;

        /// <inheritdoc/>
        public IAlarm CreateAlarm(Action ring) => new Alarm(this, ring);

        private sealed class Alarm : IAlarm
        {
            private readonly object _gate = new object();
            private readonly SystemClock _clock;
            private TimeSpan _due = TimeSpan.MaxValue;
            private bool _disposed;

            public Alarm(SystemClock clock, Action ring)
            {
                _clock = clock;
                var thread = new Thread(() =>
                {
                    while (WaitUntilDue()) ring();
                });
                (thread.Name, thread.IsBackground) = ("Rally client", true);
                thread.Start();
            }

            public void RingBy(TimeSpan time)
            {
                lock (_gate)
                {
                    if (time >= _due) return;
                    _due = time;
                    Monitor.Pulse(_gate);
                }
            }

            public void Dispose()
            {
                lock (_gate)
                {
                    _disposed = true;
                    Monitor.Pulse(_gate);
                }
            }

            private bool WaitUntilDue()
            {
                lock (_gate)
                {
                    for (TimeSpan now = _clock.Now; now < _due && !_disposed; now = _clock.Now)
                    {
                        Monitor.Wait(_gate, (int)Math.Min(Math.Ceiling((_due - now).TotalMilliseconds), int.MaxValue));
                    }
                    _due = TimeSpan.MaxValue;
                    return !_disposed;
                }
            }
        }
    }
}
