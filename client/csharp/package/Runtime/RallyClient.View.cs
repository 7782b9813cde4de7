using System;
using System.Diagnostics.CodeAnalysis;
using System.Threading;
using Rally.Base;
using Rally.Play;
using Rally.Snapshots;
using Rally.Typed;

namespace Rally
{
    /// <summary>Applies one tick's input to a state, as the game does on the server. A tick with no input has the default.</summary>
    public delegate void InputStep<TState, TInput>(ref TState state, in TInput input);

    /// <summary>Applies one tick's input of plain bytes to a state, as the game does on the server. It may be empty.</summary>
    public delegate void InputBytesStep<TState>(ref TState state, ReadOnlySpan<byte> input);

    // What the game draws.
    public sealed partial class RallyClient
    {
        private readonly RecentSnapshots _recent = new RecentSnapshots();
        private readonly EntityTable _unconfirmed = new EntityTable();
        private readonly ByteBuffer _translatedInput = new ByteBuffer();
        // Once the app has interpolated, snapshots no longer set it.
        private ulong _tickOnScreen;
        private bool _interpolates;

        /// <summary>The newest snapshot that <see cref="Poll"/> has taken, or null before the first.</summary>
        public Snapshot? Snapshot => _recent.Newest;

        /// <summary>
        /// The entities of a type as they are to be drawn in this frame: a little in the past, just far enough for the link's
        /// jitter, with the fields that are tagged lerp blended between two snapshots.
        /// </summary>
        public Entities<T> Smooth<T>() where T : struct, IEntity
        {
            TryInterpolate(out Snapshot? from, out Snapshot? to, out double fraction);
            return new Entities<T>(from == to ? null : from, to, fraction);
        }

        /// <summary>Gives the two snapshots that this frame lies between, for blending of your own. It returns false before the first.</summary>
        /// <param name="from">The earlier, which may be the same as the later.</param>
        /// <param name="to">The later.</param>
        /// <param name="fraction">0 is the earlier and 1 the later. When snapshots run out, it briefly goes above 1.</param>
        public bool TryInterpolate([NotNullWhen(true)] out Snapshot? from, [NotNullWhen(true)] out Snapshot? to, out double fraction)
        {
            (from, to, fraction) = (_recent.From, _recent.To, _recent.Fraction);
            if (from == null || to == null) return false;
            _interpolates = true;
            SetTickOnScreen(_recent.ShownTick);
            return true;
        }

        /// <summary>
        /// Gives the player's own entity as it will be once the server has the inputs sent so far, so that it moves without
        /// delay. It returns false if the newest snapshot has no such entity.
        /// </summary>
        public bool TryPredict<TEntity, TInput>(uint id, InputStep<TEntity, TInput> step, out TEntity entity)
            where TEntity : struct, IEntity
            where TInput : struct, IInput
        {
            entity = default;
            if (Snapshot?.TryGet(id, out entity) != true) return false;
            Predict(ref entity, step);
            return true;
        }

        /// <summary>Replays, on a state that you have read from <see cref="Snapshot"/>, the inputs for the ticks after it: at most 120.</summary>
        /// <returns>The tick that the state has reached, or 0 before the first snapshot.</returns>
        public ulong Predict<TState, TInput>(ref TState state, InputStep<TState, TInput> step) where TInput : struct, IInput
        {
            ulong reached = CopyUnconfirmed(out Field? sentAs);
            Field own = default(TInput).InputType;
            sentAs ??= own;
            for (int i = 0; i < _unconfirmed.Count; i++)
            {
                ArraySegment<byte> bytes = _unconfirmed.Data(i);
                TInput input = default;
                if (bytes.Count > 0 && Packed.IsValid(sentAs, bytes.Array!, bytes.Offset, bytes.Offset + bytes.Count))
                {
                    bytes = Translator.Input(sentAs, own, bytes, _translatedInput);
                    input = PackedReader.At(bytes.Array!, bytes.Offset).Struct<TInput>(own);
                }
                step(ref state, input);
            }
            return reached;
        }

        /// <inheritdoc cref="Predict{TState, TInput}"/>
        public ulong Predict<TState>(ref TState state, InputBytesStep<TState> step)
        {
            ulong reached = CopyUnconfirmed(out _);
            for (int i = 0; i < _unconfirmed.Count; i++) step(ref state, _unconfirmed.Data(i));
            return reached;
        }

        private ulong CopyUnconfirmed(out Field? sentAs)
        {
            using Engine.Turn turn = _engine.Look();
            sentAs = turn.Machine.Links.Schema?.Input;
            // The ticks of a new owner's inputs do not follow on from the old one's snapshot.
            if (Snapshot?.Epoch == turn.Machine.Session.Snapshots.Epoch) turn.Machine.Session.Inputs.History.CopyAfter(Snapshot.Tick, _unconfirmed);
            else _unconfirmed.Clear();
            return (Snapshot?.Tick ?? 0) + (ulong)_unconfirmed.Count;
        }

        private void MoveView()
        {
            using Engine.Turn turn = _engine.Look();
            Session session = turn.Machine.Session;
            _recent.Show(Snapshot?.Epoch == session.Snapshots.Epoch ? session.ViewTick(turn.Machine.Links.Level, turn.Now) : 0);
        }

        private void SetTickOnScreen(ulong tick) => Volatile.Write(ref _tickOnScreen, tick);
    }
}
