using System;
using System.Collections.Generic;
using Rally.Transport;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>Holds the handshakes that are racing.</summary>
    internal sealed class Dialer
    {
        /// <summary>This leaves a WebSocket its four round trips on a very slow link.</summary>
        public const long Timeout = 5 * Second;

        // When a handshake gets company from a fresh socket, which may be on another network or reach another node.
        private const long RedialAfter = 400 * Millisecond, SlowRedialAfter = 2 * Second;
        // Once a target has so many under way, the next is slow.
        private const int EagerDials = 3;
        // At the limit, the oldest UDP dial makes room.
        private const int MaxDials = 18;

        private readonly Carriers _carriers;
        private readonly Margin _margin;
        // Oldest first. Each is closed here, unless Win hands it on.
        private readonly List<Dial> _dials = new List<Dial>();
        // The targets of this attempt. None is dialled twice, which ends a loop of redirects.
        private readonly List<Target> _tried = new List<Target>();

        public Dialer(Carriers carriers, Margin margin) => (_carriers, _margin) = (carriers, margin);

        public bool IsBusy => _dials.Count > 0;

        public long Deadline => IsBusy ? _dials[0].Started + Timeout : Never;

        /// <summary>Dials those targets that may be dialled now, and tells whether there were any.</summary>
        public bool Attempt(List<Target> targets, long now)
        {
            _tried.Clear();
            foreach (Target target in targets) Add(target, now);
            return _tried.Count > 0;
        }

        /// <summary>Adds a target to the present attempt.</summary>
        public void Add(Target target, long now)
        {
            if (target.Address == "" || _tried.Exists(target.IsSame) || DialledLately(target, now) || _tried.Count >= MaxDials) return;
            if (_dials.Count == MaxDials) Close(Math.Max(_dials.FindIndex(dial => dial.Target.Kind == TransportKind.Udp), 0));
            _tried.Add(target);
            _dials.Add(new Dial(_carriers.Dial(target), target, now));
        }

        /// <summary>Ends the race in favour of one dial, which is then the caller's to close.</summary>
        public Dial? Win(long id)
        {
            Dial? winner = Remove(id);
            if (winner != null) CloseAll();
            return winner;
        }

        public Dial? Lose(long id)
        {
            Dial? loser = Remove(id);
            if (loser != null) _carriers.Close(id);
            return loser;
        }

        public void Expire(long now)
        {
            while (now >= Deadline) Close(0);
        }

        public void CloseAll()
        {
            while (IsBusy) Close(0);
            _tried.Clear();
        }

        // Each handshake repeats itself anyway, and more would only add to the load on a server that is silent because it is busy.
        private bool DialledLately(Target target, long now)
        {
            List<Dial> same = _dials.FindAll(dial => dial.Target.IsSame(target));
            return same.Count > 0 && now < same[^1].Started + (same.Count >= EagerDials ? SlowRedialAfter : RedialAfter) + _margin.At(now);
        }

        private Dial? Remove(long id)
        {
            Dial? found = _dials.Find(dial => dial.Id == id);
            if (found != null) _dials.Remove(found);
            return found;
        }

        private void Close(int index) => Lose(_dials[index].Id);
    }
}
