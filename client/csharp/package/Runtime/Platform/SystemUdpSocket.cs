using System;
using System.Collections.Generic;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;
using Rally.Transport;

namespace Rally.Platform
{
    /// <summary>Datagrams to a host, which may have several addresses of which only one answers.</summary>
    /// <remarks>
    /// Until one has answered, each datagram goes to one more address than the last, as does one that bounces. A handshake
    /// repeats itself every 250 ms, which makes this the race of RFC 8305. Each socket has a thread that reads it, since on
    /// Mono the asynchronous calls, and those that take spans, allocate.
    /// </remarks>
    internal sealed class SystemUdpSocket : ISocket
    {
        private const int MaxAddresses = 8;
        // A reader disposes of its socket, since runtimes differ on what closing does to a call that waits.
        private const int NoticeCloseMicroseconds = 500_000;

        private readonly SystemNetwork _network;
        private readonly ISocketListener _listener;
        // Its lock also guards the fields below. A socket is open for as long as it is here.
        private readonly List<Socket> _sockets = new List<Socket>();
        private readonly Queue<IPEndPoint> _untried = new Queue<IPEndPoint>();
        private readonly byte[] _outgoing = new byte[DatagramHeader.MaxDatagram];
        private int _outgoingLength;
        private bool _answered;

        public SystemUdpSocket(SystemNetwork network, string address, ISocketListener listener)
        {
            (_network, _listener) = (network, listener);
            StartThread(() => Resolve(address));
        }

        public void Send(ReadOnlySpan<byte> packet)
        {
            lock (_sockets)
            {
                packet.CopyTo(_outgoing);
                _outgoingLength = packet.Length;
                for (int i = _sockets.Count - 1; i >= 0; i--)
                {
                    if (!TrySend(_sockets[i])) Bounced(_sockets[i]);
                }
                if (!_answered) TryAnotherAddress();
            }
        }

        public Task CloseAsync()
        {
            lock (_sockets)
            {
                _sockets.Clear();
                _untried.Clear();
            }
            return Task.CompletedTask;
        }

        private void StartThread(Action work) => new Thread(() =>
        {
            try
            {
                work();
            }
            catch (Exception error)
            {
                _listener.Closed(error.Message);
            }
        })
        { Name = "Rally UDP", IsBackground = true }.Start();

        private void Resolve(string address)
        {
            int colon = address.LastIndexOf(':');
            if (colon < 1 || !ushort.TryParse(address[(colon + 1)..], out ushort port)) throw new FormatException($"{address} is not HOST:PORT");
            // The families take turns, so that a network on which one is broken costs one wait.
            IEnumerable<IPAddress> hosts = _network.Resolve(address[..colon].Trim('[', ']')).Distinct()
                .GroupBy(host => host.AddressFamily).SelectMany(family => family.Select((host, rank) => (host, rank)))
                .OrderBy(one => one.host.Equals(_network.LastHeard) ? -1 : one.rank).Select(one => one.host).Take(MaxAddresses).ToList();
            lock (_sockets)
            {
                foreach (IPAddress host in hosts) _untried.Enqueue(new IPEndPoint(host, port));
            }
            _listener.Opened();
        }

        private bool TrySend(Socket socket)
        {
            socket.Send(_outgoing, 0, _outgoingLength, SocketFlags.None, out SocketError error);
            return error is SocketError.Success or SocketError.WouldBlock or SocketError.NoBufferSpaceAvailable or SocketError.MessageSize;
        }

        private void TryAnotherAddress()
        {
            while (_untried.TryDequeue(out IPEndPoint? address))
            {
                if (TryOpen(address) is not { } socket) continue;
                _sockets.Add(socket);
                StartThread(() => Read(socket, address.Address));
                return;
            }
            if (_sockets.Count == 0) _listener.Bounced();
        }

        /// <summary>Gives null if the system has no route to the address, or lacks its family.</summary>
        private Socket? TryOpen(IPEndPoint address)
        {
            Socket? socket = null;
            try
            {
                socket = new Socket(address.AddressFamily, SocketType.Dgram, ProtocolType.Udp) { ReceiveBufferSize = 1 << 20 };
                socket.Connect(address);
                socket.Blocking = false;
                socket.Send(_outgoing, 0, _outgoingLength, SocketFlags.None);
                return socket;
            }
            catch (SocketException)
            {
                socket?.Dispose();
                return null;
            }
        }

        private void Bounced(Socket socket)
        {
            if (_answered) _listener.Bounced();
            else if (_sockets.Remove(socket)) TryAnotherAddress();
        }

        private void Read(Socket socket, IPAddress host)
        {
            try
            {
                var incoming = new byte[DatagramHeader.MaxDatagram + 1];
                // The result of Poll does not count: an error ends the wait without making the socket readable.
                do socket.Poll(NoticeCloseMicroseconds, SelectMode.SelectRead);
                while (Receive(socket, host, incoming));
            }
            finally
            {
                lock (_sockets) _sockets.Remove(socket);
                socket.Dispose();
            }
        }

        /// <summary>Returns false once the socket is no longer wanted.</summary>
        private bool Receive(Socket socket, IPAddress host, byte[] incoming)
        {
            int length = socket.Receive(incoming, 0, incoming.Length, SocketFlags.None, out SocketError error);
            lock (_sockets)
            {
                if (!_sockets.Contains(socket)) return false;
                if (error == SocketError.Success && !_answered)
                {
                    (_answered, _network.LastHeard) = (true, host);
                    _sockets.Clear();
                    _sockets.Add(socket);
                }
                if (error is not (SocketError.Success or SocketError.WouldBlock or SocketError.MessageSize)) Bounced(socket);
            }
            if (error == SocketError.Success) _listener.Received(incoming.AsSpan(0, length));
            return true;
        }
    }
}
