using System;
using System.Collections.Generic;
using Rally.Platform;

namespace Rally
{
    /// <summary>A way to reach the cluster.</summary>
    public enum TransportKind
    {
        /// <summary>Prefer UDP, fall back to WebSocket, and go back when that is possible.</summary>
        Auto,
        /// <summary>Encrypted datagrams.</summary>
        Udp,
        /// <summary>A WebSocket, on which one lost packet holds up all behind it.</summary>
        WebSocket,
    }

    /// <summary>How a client connects. It is read once, on joining.</summary>
    public sealed class ClientOptions
    {
        /// <summary>Limits the client to one transport.</summary>
        public TransportKind Transport { get; set; }

        /// <summary>URLs of the players' port, to play through if the token's own addresses cannot be reached.</summary>
        public IReadOnlyList<string> Relays { get; set; } = Array.Empty<string>();

        /// <summary>How long the server may be quiet before a resume starts: 300 ms.</summary>
        public TimeSpan Silence { get; set; } = TimeSpan.FromMilliseconds(300);

        /// <summary>How long UDP is tried alone: 1.5 s.</summary>
        public TimeSpan WebSocketAfter { get; set; } = TimeSpan.FromSeconds(1.5);

        /// <summary>How often a client on WebSocket tries UDP again: 15 s.</summary>
        public TimeSpan RetryUdpAfter { get; set; } = TimeSpan.FromSeconds(15);

        /// <summary>How long a link may be <see cref="LinkLevel.Bad"/> before another is tried: 30 s.</summary>
        public TimeSpan FreshPathAfter { get; set; } = TimeSpan.FromSeconds(30);

        /// <summary>The longest pause between attempts: 500 ms.</summary>
        public TimeSpan MaxBackoff { get; set; } = TimeSpan.FromMilliseconds(500);

        /// <summary>Bounds the join and each reconnect. Null means 30 s for the join, and then as long as the server holds the seat.</summary>
        public TimeSpan? GiveUpAfter { get; set; }

        /// <summary>Bounds the attempts in a row. Null means no bound.</summary>
        public int? MaxAttempts { get; set; }

        /// <summary>The sockets.</summary>
        public INetwork Network { get; set; } = new SystemNetwork();

        /// <summary>The time, and the thread that does the network's work.</summary>
        public IClock Clock { get; set; } = new SystemClock();

        /// <summary>The cryptography of UDP links.</summary>
        public ICrypto Crypto { get; set; } = new DefaultCrypto();

        internal ClientOptions Copy() => (ClientOptions)MemberwiseClone();
    }
}
