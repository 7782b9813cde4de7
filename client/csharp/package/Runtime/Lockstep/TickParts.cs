using System;

namespace Rally
{
    /// <summary>What has happened to a seat.</summary>
    public enum SeatChange
    {
        /// <summary>A player has taken it.</summary>
        Joined = 1,
        /// <summary>The player's link is gone, and the seat is held.</summary>
        Dropped,
        /// <summary>The player is back.</summary>
        Returned,
        /// <summary>The seat is free again.</summary>
        Left,
    }

    /// <summary>Why a player left.</summary>
    public enum LeaveCause
    {
        /// <summary>The player has not left.</summary>
        None,
        /// <summary>The player gave up the seat.</summary>
        Quit,
        /// <summary>The player stayed away too long.</summary>
        TimedOut,
        /// <summary>The backend removed the player.</summary>
        Removed,
    }

    /// <summary>A player of a lockstep match.</summary>
    public readonly struct LockstepPlayer
    {
        internal LockstepPlayer(uint seat, string id, uint team, bool connected, string data) => (Seat, Id, Team, IsConnected, Data) = ((int)seat, id, (int)team, connected, data);

        /// <summary>The seat, from 0.</summary>
        public int Seat { get; }

        /// <summary>The player's id.</summary>
        public string Id { get; }

        /// <summary>The team.</summary>
        public int Team { get; }

        /// <summary>Whether the player has a link.</summary>
        public bool IsConnected { get; }

        /// <summary>The seat's data: a JSON object, or empty.</summary>
        public string Data { get; }
    }

    /// <summary>A change to a seat.</summary>
    public readonly struct LockstepChange
    {
        internal LockstepChange(Wire.FrameChange wire)
        {
            (Kind, Cause) = ((SeatChange)wire.Kind, (LeaveCause)wire.Cause);
            Player = new LockstepPlayer(wire.Seat, wire.PlayerId, wire.Team, Kind is not (SeatChange.Dropped or SeatChange.Left), wire.Data);
        }

        /// <summary>What happened.</summary>
        public SeatChange Kind { get; }

        /// <summary>To whom.</summary>
        public LockstepPlayer Player { get; }

        /// <summary>Why, for a player who left.</summary>
        public LeaveCause Cause { get; }
    }

    /// <summary>A player's command.</summary>
    public readonly struct LockstepCommand
    {
        private readonly ArraySegment<byte> _payload;

        internal LockstepCommand(Wire.FrameCommand wire) => (Seat, Id, _payload) = ((int)wire.Seat, wire.Id, wire.Payload);

        /// <summary>The sender's seat.</summary>
        public int Seat { get; }

        /// <summary>What the game names it by, to reply.</summary>
        public ulong Id { get; }

        /// <summary>Its bytes.</summary>
        public ReadOnlySpan<byte> Payload => _payload;

        /// <summary>Reads it as a typed command, unless it is of another type.</summary>
        public bool TryRead<T>(out T command) where T : struct, Typed.ICommand => Typed.Tagged.TryRead(default(T).CommandType, _payload, out command);
    }

    /// <summary>The outcome of a call that the game made to the outside world.</summary>
    public readonly struct LockstepAnswer
    {
        private readonly Wire.FrameAnswer _wire;

        internal LockstepAnswer(Wire.FrameAnswer wire) => _wire = wire;

        /// <summary>The call's id.</summary>
        public ulong Call => _wire.Call;

        /// <summary>The service that was called.</summary>
        public string Service => _wire.Service;

        /// <summary>What it was called with.</summary>
        public ReadOnlySpan<byte> Request => _wire.Request;

        /// <summary>What it answered.</summary>
        public ReadOnlySpan<byte> Payload => _wire.Payload;

        /// <summary>Why the call failed. It is empty if it did not.</summary>
        public string Failure => _wire.Failure;
    }
}
