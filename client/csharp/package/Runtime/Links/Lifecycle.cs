using System;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>Holds the status, tells of its changes, and bounds the time spent out of Connected.</summary>
    internal sealed class Lifecycle
    {
        private const long DefaultSeatHold = 30 * Second;

        private readonly Action<ClientStatus> _notify;
        private readonly long? _giveUpAfter;

        public Lifecycle(Action<ClientStatus> notify, long? giveUpAfter) => (_notify, _giveUpAfter) = (notify, giveUpAfter);

        public ClientStatus Status { get; private set; } = new ClientStatus(ClientState.Connecting, "");

        /// <summary>When the client began to connect or reconnect.</summary>
        public long DisconnectedAt { get; private set; }

        /// <summary>What the server has said, or 0.</summary>
        public long SeatHold { get; set; }

        public bool IsConnected => Status.State == ClientState.Connected;

        /// <summary>When to give up.</summary>
        public long Deadline => IsConnected ? Never : DisconnectedAt + (_giveUpAfter ?? (SeatHold != 0 ? SeatHold : DefaultSeatHold));

        public void Set(ClientStatus status)
        {
            Status = status;
            _notify(status);
        }

        /// <summary>Enters Connecting or Reconnecting. Nobody is told until Attempting is called.</summary>
        public void Disconnect(ClientState state, string reason, long now) => (Status, DisconnectedAt) = (new ClientStatus(state, reason), now);

        /// <summary>Tells of an attempt once, unless a link works meanwhile.</summary>
        public void Attempting(int attempt, string reason)
        {
            if (!IsConnected && Status.Attempt != attempt) Set(new ClientStatus(Status.State, reason) { Attempt = attempt });
        }
    }
}
