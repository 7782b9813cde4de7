using System;

namespace Rally
{
    /// <summary>Why a client has failed, or a call was not taken.</summary>
    public enum RallyError
    {
        /// <summary>The token is damaged, or from another cluster.</summary>
        BadToken,
        /// <summary>The token is too old to join with.</summary>
        Expired,
        /// <summary>The player left, was removed, or stayed away too long.</summary>
        SeatGone,
        /// <summary>Another client joined with a token for the same seat.</summary>
        Replaced,
        /// <summary>The match ended while this client was not connected.</summary>
        MatchOver,
        /// <summary>The server speaks another version of the protocol.</summary>
        WrongVersion,
        /// <summary>The match takes no more spectators.</summary>
        Full,
        /// <summary>The match is parked, and its checkpoint is damaged or loads on no node. A later join may work.</summary>
        CannotWake,
        /// <summary>The client ran out of time or attempts.</summary>
        Unreachable,
        /// <summary>The client's own thread met an exception, which is the inner one: a bug, or from a socket or cipher of the app's.</summary>
        Internal,
        /// <summary>An input is over 96 bytes, or a command over 64 KiB. The client carries on.</summary>
        TooLarge,
        /// <summary>8,192 commands, or 4 MiB of them, are waiting for the server. The client carries on.</summary>
        Backlog,
        /// <summary>A spectator cannot play. The client carries on.</summary>
        Spectator,
        /// <summary>A command was given to a client that has closed or failed.</summary>
        Closed,
    }

    /// <summary>A failure of a client, or of a call to one, by name.</summary>
    public sealed class RallyException : Exception
    {
        internal RallyException(RallyError error, string detail = "", Exception? cause = null)
            : base(detail == "" ? Explain(error) : $"{Explain(error)}: {detail}", cause) => Error = error;

        /// <summary>Which it is.</summary>
        public RallyError Error { get; }

        /// <summary>Beside <see cref="RallyError.MatchOver"/>, why the match ended, if the cluster still knows. Otherwise it is empty.</summary>
        public string EndReason { get; internal set; } = "";

        private static string Explain(RallyError error) => error switch
        {
            RallyError.BadToken => "the token is damaged or from another cluster",
            RallyError.Expired => "the token has expired",
            RallyError.SeatGone => "the seat is gone",
            RallyError.Replaced => "another client has taken the seat",
            RallyError.MatchOver => "the match is over",
            RallyError.WrongVersion => "the server speaks another protocol version",
            RallyError.Full => "the match takes no more spectators",
            RallyError.CannotWake => "the match is parked, and its checkpoint is damaged or loads on no node",
            RallyError.Unreachable => "the match cannot be reached",
            RallyError.TooLarge => "too large",
            RallyError.Backlog => "too many commands are waiting for the server",
            RallyError.Spectator => "a spectator cannot play",
            RallyError.Closed => "the client is closed",
            _ => "the client has broken down",
        };
    }
}
