using System;
using Rally.Transport;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>The progress of one effort to find a link.</summary>
    internal sealed class Search
    {
        public string Reason = "";

        /// <summary>It is one dial for a better link, while the current one works, and makes no attempts.</summary>
        public bool IsOptional;

        /// <summary>The server may have moved the seat, so the search has to go on to the end.</summary>
        public bool HasClaimed;

        public long Began;

        // The last of the attempts began at AttemptedAt, and the next is due at AttemptAt.
        public int Attempts;
        public long AttemptedAt, AttemptAt;

        /// <summary>If set, it is the only endpoint of the first attempt.</summary>
        public Endpoint Lead = Endpoint.None;

        public int OverdueClaims;

        /// <summary>Why the last dial failed.</summary>
        public string Failure = "no answer";

        // It ends the session at RefuseAt, unless the current link speaks up first.
        public RallyException? Refusal;
        public long RefuseAt = Never;

        /// <summary>The number to tell the app.</summary>
        public int Attempt => Math.Max(Attempts, 1);
    }
}
