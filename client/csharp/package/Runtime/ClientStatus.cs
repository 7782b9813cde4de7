namespace Rally
{
    /// <summary>Where a client stands with its match.</summary>
    public enum ClientState
    {
        /// <summary>It has yet to get its seat.</summary>
        Connecting,
        /// <summary>It is playing.</summary>
        Connected,
        /// <summary>It is looking for a new link. Commands wait meanwhile.</summary>
        Reconnecting,
        /// <summary>It has given up, or was refused. This is final.</summary>
        Failed,
        /// <summary>The match has ended, or the app has left it. This is final.</summary>
        Closed,
    }

    /// <summary>A client's state, and what led to it.</summary>
    public sealed class ClientStatus
    {
        internal ClientStatus(ClientState state, string reason) => (State, Reason) = (state, reason);

        /// <summary>The state.</summary>
        public ClientState State { get; }

        /// <summary>What caused it, in words.</summary>
        public string Reason { get; }

        /// <summary>Counts the tries since the client was last connected, from 1.</summary>
        public int Attempt { get; internal set; }

        /// <summary>Marks a return to Connected. Every missed event follows, or else <see cref="RallyClient.Resynced"/>.</summary>
        public bool Resumed { get; internal set; }

        /// <summary>Why the client failed, if it has.</summary>
        public RallyException? Error { get; internal set; }

        /// <summary>Why the match ended, such as "finished", if that is known. Otherwise it is empty.</summary>
        public string EndReason { get; internal set; } = "";

        /// <summary>The game's result as JSON, once the match has ended. Otherwise it is empty.</summary>
        public string Result { get; internal set; } = "";

        /// <summary>Whether the state can no longer change.</summary>
        public bool IsFinal => State >= ClientState.Failed;

        /// <inheritdoc/>
        public override string ToString() => Attempt > 0 ? $"{State}, attempt {Attempt}: {Reason}" : $"{State}: {Reason}";
    }
}
