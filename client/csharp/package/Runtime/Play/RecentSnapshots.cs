using System;
using System.Collections.Generic;
using Rally.Base;

namespace Rally.Play
{
    /// <summary>The snapshots that the app has been given, and the two of them to draw between. Only the polling thread uses it.</summary>
    internal sealed class RecentSnapshots
    {
        /// <summary>Half a second's at 60 Hz.</summary>
        public const int MaxKept = 32;

        // Those of one epoch, oldest first.
        private readonly Ring<Snapshot> _kept = new Ring<Snapshot>();
        // The app may use these until its next Poll.
        private readonly Stack<Snapshot> _retired = new Stack<Snapshot>();

        public Snapshot? Newest => _kept.Count == 0 ? null : _kept[_kept.Count - 1];

        public Snapshot? From { get; private set; }

        public Snapshot? To { get; private set; }

        public double Fraction { get; private set; }

        /// <summary>The tick that is nearest to what From, To and Fraction show.</summary>
        public ulong ShownTick { get; private set; }

        public void Add(Snapshot snapshot)
        {
            while (_kept.Count > 0 && (_kept.Count == MaxKept || _kept[0].Epoch != snapshot.Epoch)) _retired.Push(_kept.Pop());
            if (Newest?.Tick == snapshot.Tick) _retired.Push(_kept.RemoveAt(_kept.Count - 1));
            _kept.Push(snapshot);
            Show(0);
        }

        /// <summary>Call it in the client's lock.</summary>
        public void Recycle(UpdateQueue updates)
        {
            while (_retired.Count > 0) updates.Recycle(_retired.Pop());
        }

        /// <summary>Finds the snapshots on either side of a tick. For 0, it takes the newest alone.</summary>
        public void Show(double tick)
        {
            if (_kept.Count == 0) return;
            if (tick == 0 || _kept.Count == 1 || tick <= _kept[0].Tick)
            {
                From = To = tick == 0 ? Newest! : _kept[0];
                (Fraction, ShownTick) = (1, To.Tick);
                return;
            }
            int later = _kept.Count - 1;
            while (_kept[later - 1].Tick >= tick) later--;
            (From, To) = (_kept[later - 1], _kept[later]);
            (Fraction, ShownTick) = ((tick - From.Tick) / (To.Tick - From.Tick), (ulong)Math.Round(tick));
        }
    }
}
