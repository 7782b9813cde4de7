using System;

namespace Rally
{
    /// <summary>Why a request has no reply.</summary>
    public enum RequestError
    {
        /// <summary>The game said no. The exception's message is its reason.</summary>
        Refused,
        /// <summary>The command did not fit the schema, or the game panicked on it. It had no effect.</summary>
        Rejected,
        /// <summary>A resync came first. The command may have had its effect.</summary>
        Lost,
        /// <summary>The match ended, or the client stopped. The command may have had its effect.</summary>
        Closed,
        /// <summary>The game replied with another type than the app was built for.</summary>
        WrongReply,
    }

    /// <summary>The end of a request that got no reply.</summary>
    public sealed class RequestException : Exception
    {
        internal RequestException(RequestError error, string message) : base(message) => Error = error;

        /// <summary>Why.</summary>
        public RequestError Error { get; }
    }
}
