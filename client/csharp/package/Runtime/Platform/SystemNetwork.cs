using System;
using System.Net;
using System.Net.WebSockets;

namespace Rally.Platform
{
    /// <summary>The runtime's own sockets.</summary>
    public sealed class SystemNetwork : INetwork
    {
        /// <summary>Is given each WebSocket's options before it connects, as to set a proxy or accept a certificate.</summary>
        public Action<ClientWebSocketOptions>? ConfigureWebSocket { get; set; }

        /// <summary>Gives the addresses of a UDP endpoint's host, best first. It may block.</summary>
        public Func<string, IPAddress[]> Resolve { get; set; } = Dns.GetHostAddresses;

        /// <summary>The last address that answered over UDP. It is tried first, so that a resume does not wait on the others.</summary>
        internal IPAddress? LastHeard { get; set; }

        /// <inheritdoc/>
        public ISocket OpenUdp(string address, ISocketListener listener) => new SystemUdpSocket(this, address, listener);

        /// <inheritdoc/>
        public ISocket OpenWebSocket(string url, ISocketListener listener) => new SystemWebSocket(url, ConfigureWebSocket, listener);
    }
}
