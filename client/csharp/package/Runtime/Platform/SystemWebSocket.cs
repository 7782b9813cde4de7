using System;
using System.Collections.Generic;
using System.Net.WebSockets;
using System.Threading;
using System.Threading.Tasks;
using Rally.Base;

namespace Rally.Platform
{
    /// <summary>A ClientWebSocket, which takes one send at a time, behind a queue.</summary>
    internal sealed class SystemWebSocket : ISocket
    {
        private const int MaxQueuedBytes = 384 << 10;
        private const int MaxFrame = 8256;
        private static readonly TimeSpan CloseTimeout = TimeSpan.FromSeconds(1);

        private readonly CancellationTokenSource _abort = new CancellationTokenSource();
        private readonly SemaphoreSlim _work = new SemaphoreSlim(0);
        private readonly Task _running;
        // Its lock also guards the fields below.
        private readonly Queue<ArraySegment<byte>> _queue = new Queue<ArraySegment<byte>>();
        private int _queuedBytes;

        public SystemWebSocket(string url, Action<ClientWebSocketOptions>? configure, ISocketListener listener) =>
            _running = Task.Run(() => RunAsync(url, configure, listener));

        public void Send(ReadOnlySpan<byte> packet)
        {
            lock (_queue)
            {
                if (_queuedBytes + packet.Length > MaxQueuedBytes) return;
                _queuedBytes += packet.Length;
                _queue.Enqueue(Payloads.Copy(packet));
            }
            _work.Release();
        }

        public Task CloseAsync()
        {
            // The one signal that has no frame.
            _work.Release();
            _abort.CancelAfter(CloseTimeout);
            return _running;
        }

        private async Task RunAsync(string url, Action<ClientWebSocketOptions>? configure, ISocketListener listener)
        {
            try
            {
                using var socket = new ClientWebSocket();
                // A link has heartbeats of its own.
                socket.Options.KeepAliveInterval = TimeSpan.Zero;
                configure?.Invoke(socket.Options);
                await socket.ConnectAsync(new Uri(url), _abort.Token).ConfigureAwait(false);
                // A token for each call would cost an allocation for each frame.
                using CancellationTokenRegistration aborting = _abort.Token.Register(socket.Abort);
                listener.Opened();

                Task reading = ReadAsync(socket, listener);
                await WriteAsync(socket).ConfigureAwait(false);
                // To close with frames unread would reset the connection, and could lose the last that were sent.
                await reading.ConfigureAwait(false);
            }
            catch (Exception error)
            {
                listener.Closed(error.GetBaseException().Message);
            }
        }

        private async Task WriteAsync(ClientWebSocket socket)
        {
            while (true)
            {
                await _work.WaitAsync().ConfigureAwait(false);
                ArraySegment<byte> frame;
                lock (_queue)
                {
                    if (!_queue.TryDequeue(out frame)) break;
                    _queuedBytes -= frame.Count;
                }
                await socket.SendAsync(frame, WebSocketMessageType.Binary, true, CancellationToken.None).ConfigureAwait(false);
                Payloads.Return(frame);
            }
            await socket.CloseOutputAsync(WebSocketCloseStatus.NormalClosure, "", CancellationToken.None).ConfigureAwait(false);
        }

        private static async Task ReadAsync(ClientWebSocket socket, ISocketListener listener)
        {
            var frame = new byte[MaxFrame + 1];
            try
            {
                for (int length = 0; length <= MaxFrame;)
                {
                    ValueWebSocketReceiveResult part = await socket.ReceiveAsync(frame.AsMemory(length), CancellationToken.None).ConfigureAwait(false);
                    length += part.Count;
                    if (part.MessageType == WebSocketMessageType.Close) break;
                    if (!part.EndOfMessage) continue;
                    if (part.MessageType == WebSocketMessageType.Binary) listener.Received(frame.AsSpan(0, length));
                    length = 0;
                }
                listener.Closed("the WebSocket has ended");
            }
            catch (Exception error)
            {
                listener.Closed(error.GetBaseException().Message);
            }
        }
    }
}
