using System;
using System.Linq;

namespace Rally
{
    /// <summary>Why a call to the lobby failed.</summary>
    public enum LobbyError
    {
        /// <summary>No room or party has that code.</summary>
        NotFound,
        /// <summary>The room, the party or the cluster is full.</summary>
        Full,
        /// <summary>The room takes no more players just now.</summary>
        Locked,
        /// <summary>The room has other attributes.</summary>
        Mismatch,
        /// <summary>The player was removed from the room, or guests are not let in.</summary>
        Denied,
        /// <summary>A rate limit was passed.</summary>
        TooFast,
        /// <summary>No match was found within the queue's timeout.</summary>
        TimedOut,
        /// <summary>Another search of this player's took this one's place.</summary>
        Replaced,
        /// <summary>The JWT or session was refused.</summary>
        BadSignIn,
        /// <summary>The app asked for what cannot be, such as a queue that is not open.</summary>
        Invalid,
        /// <summary>Something answered at the URL, but no lobby.</summary>
        NoLobby,
        /// <summary>No node answered for 15 s.</summary>
        Unreachable,
    }

    /// <summary>A failed call to the lobby. Its message can be shown to the player.</summary>
    public sealed class LobbyException : Exception
    {
        internal LobbyException(LobbyError error, string detail, string message = "") : base(message != "" ? message : Explain(error)) => (Error, Detail) = (error, detail);

        /// <summary>Which failure it is.</summary>
        public LobbyError Error { get; }

        /// <summary>What the server or the network said, for a log.</summary>
        public string Detail { get; }

        /// <summary>Another try, or another node, may do better.</summary>
        internal bool IsPassing { get; set; }

        /// <summary>Reads an error of the Connect protocol. The lobby begins its message with a field's name when that field is at fault.</summary>
        internal static LobbyException Of(string code, string message, bool hasRetryAfter)
        {
            int colon = message.IndexOf(": ", StringComparison.Ordinal);
            string field = colon > 0 && message.Take(colon).All(letter => char.IsLetterOrDigit(letter) || letter == '_') ? message[..colon] : "";
            LobbyError error = code switch
            {
                "not_found" => LobbyError.NotFound,
                "resource_exhausted" => hasRetryAfter ? LobbyError.TooFast : LobbyError.Full,
                "failed_precondition" => field == "attributes" ? LobbyError.Mismatch : LobbyError.Locked,
                "permission_denied" => LobbyError.Denied,
                "deadline_exceeded" => LobbyError.TimedOut,
                "aborted" or "already_exists" => LobbyError.Replaced,
                "unauthenticated" => LobbyError.BadSignIn,
                "invalid_argument" => field is "code" or "party" ? LobbyError.NotFound : LobbyError.Invalid,
                "unimplemented" => LobbyError.NoLobby,
                _ => LobbyError.Unreachable,
            };
            bool isForPlayers = error == LobbyError.Invalid || (field == "" && error is not (LobbyError.BadSignIn or LobbyError.Unreachable));
            return new LobbyException(error, message, isForPlayers ? message : "") { IsPassing = code == "unavailable" };
        }

        internal static LobbyException Passing(string detail) => new LobbyException(LobbyError.Unreachable, detail) { IsPassing = true };

        private static string Explain(LobbyError error) => error switch
        {
            LobbyError.NotFound => "there is no such room or party, or it has ended",
            LobbyError.Full => "there is no room just now",
            LobbyError.Locked => "the room takes no more players just now",
            LobbyError.Mismatch => "that room is for another mode or version of the game",
            LobbyError.Denied => "you are not let in",
            LobbyError.TooFast => "too many tries; wait a moment",
            LobbyError.TimedOut => "no match was found in time",
            LobbyError.Replaced => "another search of yours has taken this one's place",
            LobbyError.BadSignIn => "your sign-in was refused; sign in again",
            LobbyError.Invalid => "the lobby cannot do that",
            LobbyError.NoLobby => "there is no lobby at this address",
            _ => "the servers cannot be reached",
        };
    }
}
