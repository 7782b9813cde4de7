using System.Collections.Generic;
using System.Linq;

namespace Rally
{
    /// <summary>All that went into one step on the server, as in Go's game.Tick.</summary>
    public sealed class LockstepTick
    {
        private readonly ulong _seed;
        private readonly List<LockstepPlayer> _players;
        private readonly List<LockstepChange> _changes = new List<LockstepChange>();
        private readonly List<LockstepCommand> _commands = new List<LockstepCommand>();
        private readonly List<LockstepAnswer> _answers = new List<LockstepAnswer>();

        internal LockstepTick(LockstepCheckpoint checkpoint) =>
            (Number, _seed, _players) = (checkpoint.Tick, checkpoint.Seed, checkpoint.Players.OrderBy(player => player.Seat).ToList());

        /// <summary>The tick's number.</summary>
        public ulong Number { get; private set; }

        /// <summary>The round, from 1.</summary>
        public int Round { get; private set; }

        /// <summary>Those who have joined and not left, by seat.</summary>
        public IReadOnlyList<LockstepPlayer> Players => _players;

        /// <summary>Who joined, dropped, returned or left in this tick.</summary>
        public IReadOnlyList<LockstepChange> Changes => _changes;

        /// <summary>The players' commands, in order.</summary>
        public IReadOnlyList<LockstepCommand> Commands => _commands;

        /// <summary>The outcomes of the game's calls to the outside world.</summary>
        public IReadOnlyList<LockstepAnswer> Answers => _answers;

        /// <summary>The calls that await an answer as the step begins. A node of the first release does not say.</summary>
        public int? OpenCalls { get; private set; }

        /// <summary>The reports that are not yet stored.</summary>
        public int OpenReports { get; private set; }

        /// <summary>This is the first step after the match went back to a stored checkpoint.</summary>
        public bool Rewound { get; private set; }

        /// <summary>The numbers that Tick.Rand gives on the server.</summary>
        public TickRandom Random { get; } = new TickRandom();

        internal void Advance(Wire.Frame frame)
        {
            (Number, Round, OpenCalls, OpenReports, Rewound) = (frame.Tick, (int)frame.Round, (int?)frame.OpenCalls, (int)frame.OpenReports, frame.Rewound);
            Random.Reset(_seed, Number);
            _changes.Clear();
            _commands.Clear();
            _answers.Clear();
            for (int i = 0; i < frame.Changes.Count; i++) Apply(new LockstepChange(frame.Changes[i]));
            for (int i = 0; i < frame.Commands.Count; i++) _commands.Add(new LockstepCommand(frame.Commands[i]));
            for (int i = 0; i < frame.Answers.Count; i++) _answers.Add(new LockstepAnswer(frame.Answers[i]));
        }

        private void Apply(LockstepChange change)
        {
            _changes.Add(change);
            int index = 0;
            while (index < _players.Count && _players[index].Seat < change.Player.Seat) index++;
            if (index < _players.Count && _players[index].Seat == change.Player.Seat) _players.RemoveAt(index);
            if (change.Kind != SeatChange.Left) _players.Insert(index, change.Player);
        }
    }
}
