using System;
using System.Threading.Tasks;

namespace Rally.Platform
{
    /// <summary>Opens a client's sockets. Replace it to use a console's own, or to simulate a network. No method may block.</summary>
    public interface INetwork
    {
        /// <summary>Begins to open a UDP socket, on a fresh port, to HOST:PORT.</summary>
        ISocket OpenUdp(string address, ISocketListener listener);

        /// <summary>Begins to open a WebSocket, with no subprotocol, to a ws or wss URL.</summary>
        ISocket OpenWebSocket(string url, ISocketListener listener);
    }

    /// <summary>Carries whole packets: datagrams, or binary frames. No method may block.</summary>
    public interface ISocket
    {
        /// <summary>Sends a packet, or loses it. It is not called before the socket has opened, or after it was closed.</summary>
        void Send(ReadOnlySpan<byte> packet);

        /// <summary>Closes the socket, or stops opening it. The task ends, and never fails, once what was sent has left or been given up.</summary>
        Task CloseAsync();
    }

    /// <summary>Is told what happens to one socket. It may be called from any thread, at any time.</summary>
    public interface ISocketListener
    {
        /// <summary>The socket can send.</summary>
        void Opened();

        /// <summary>A packet has come. It is copied.</summary>
        void Received(ReadOnlySpan<byte> packet);

        /// <summary>The network has reported that a datagram did not arrive, as when its port is closed.</summary>
        void Bounced();

        /// <summary>The socket did not open, or has ended.</summary>
        void Closed(string reason);
    }
}
