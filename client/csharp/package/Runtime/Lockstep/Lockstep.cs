using System;
using System.Collections.Generic;
using System.Linq;
using Rally.Base;

namespace Rally
{
    /// <summary>A copy, in C#, of a lockstep game on the server.</summary>
    public interface ILockstepGame
    {
        /// <summary>Replaces the whole state. It is called first, and again if the copy falls far behind or goes wrong.</summary>
        void Load(LockstepCheckpoint checkpoint);

        /// <summary>Runs one tick, just as the game's Step does. The tick and its payloads are valid during the call.</summary>
        void Step(LockstepTick tick);

        /// <summary>Gives the very bytes that the game's Save gives. The server compares their hash, and sends a checkpoint if it differs.</summary>
        ReadOnlySpan<byte> Save();
    }

    /// <summary>Keeps a copy of a lockstep game in step with the server's, from within <see cref="RallyClient.Poll"/>.</summary>
    public sealed class Lockstep
    {
        private readonly RallyClient _client;
        private readonly ILockstepGame _game;
        private readonly Wire.Frame _frame = new Wire.Frame();
        // It is null until a checkpoint has loaded.
        private LockstepTick? _tick;

        /// <summary>Attaches a game to a client that has yet to be polled.</summary>
        /// <exception cref="InvalidOperationException">The client has been polled, or has a game already.</exception>
        public Lockstep(RallyClient client, ILockstepGame game)
        {
            if (client.HasPolled || client.Lockstep != null) throw new InvalidOperationException("A client takes one Lockstep, before its first Poll.");
            (_client, _game, client.Lockstep) = (client, game, this);
        }

        /// <summary>Whether the game has had its first checkpoint, and so has a state to draw.</summary>
        public bool IsLoaded => _tick != null;

        /// <summary>The tick of the game's state.</summary>
        public ulong Tick => _tick?.Number ?? 0;

        internal void Load(Wire.LockstepCheckpoint wire)
        {
            var checkpoint = new LockstepCheckpoint(wire);
            _tick = null;
            _game.Load(checkpoint);
            _tick = new LockstepTick(checkpoint);
        }

        internal void Step(ArraySegment<byte> encoded)
        {
            // A frame that does not follow on comes before a checkpoint, which is on its way or was applied.
            if (_tick == null || !_frame.TryParse(encoded) || _frame.Tick != _tick.Number + 1) return;
            _tick.Advance(_frame);
            _game.Step(_tick);
            if (_frame.WantHash) _client.ReportHash(_tick.Number, Crc32C.Of(_game.Save()));
        }
    }
}
