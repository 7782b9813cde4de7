using System;
using System.Threading;
using System.Threading.Tasks;
using Rally.Play;
using Rally.Transport;
using Rally.Typed;

namespace Rally
{
    /// <summary>One seat, or one spectator, in a match. It keeps itself connected through lost links and moves between nodes.</summary>
    /// <remarks>
    /// A thread of its own does the network's work, so a long frame loses neither inputs nor the link. The game calls
    /// <see cref="Poll"/> once a frame, which raises the events. Snapshots, interpolation and prediction belong to the
    /// thread that polls. Any thread may use the rest.
    /// </remarks>
    public sealed partial class RallyClient : IDisposable
    {
        private readonly Engine _engine;

        private RallyClient(Engine engine) => _engine = engine;

        /// <summary>The present state, which may be ahead of the events that have been raised.</summary>
        public ClientStatus Status => Read(machine => machine.Links.Status);

        /// <summary>The match, and this client's place in it.</summary>
        public MatchInfo Info => Read(machine => machine.Info!);

        /// <summary>The link's present quality.</summary>
        public LinkQuality Quality => Read(machine => machine.Links.Quality);

        /// <summary>Totals since joining.</summary>
        public ClientStats Stats => Read(machine => new ClientStats(machine));

        /// <summary>The match runs no tick until something happens. It sends no snapshots meanwhile, and takes no inputs.</summary>
        public bool IsAsleep => Read(machine => machine.Session.Inputs.Asleep);

        /// <summary>The code that others join by, for a room that this player made or came back to. Otherwise it is empty.</summary>
        public string RoomCode { get; internal set; } = "";

        /// <summary>Takes the seat that a token names, and ends once the server has granted it. That needs no polling.</summary>
        /// <param name="token">From your backend. A <see cref="RallyLobby"/> gets one and joins in one call.</param>
        /// <param name="options">Null means the defaults.</param>
        /// <param name="cancellation">It bounds only the joining.</param>
        /// <exception cref="RallyException">The seat was refused, or cannot be reached.</exception>
        public static Task<RallyClient> JoinAsync(string token, ClientOptions? options = null, CancellationToken cancellation = default)
        {
            if (cancellation.IsCancellationRequested) return Task.FromCanceled<RallyClient>(cancellation);
            if (SeatToken.Parse(token ?? throw new ArgumentNullException(nameof(token))) is not { } seat)
            {
                return Task.FromException<RallyClient>(new RallyException(RallyError.BadToken, "it is not a seat token"));
            }

            var client = new RallyClient(new Engine(seat, options ?? new ClientOptions()));
            var joined = new TaskCompletionSource<RallyClient>(TaskCreationOptions.RunContinuationsAsynchronously);
            client._engine.Start(status =>
            {
                if (client.Read(machine => machine.Info) != null) joined.TrySetResult(client);
                else if (status.Error != null) joined.TrySetException(status.Error);
            });
            CancellationTokenRegistration cancelling = cancellation.Register(() =>
            {
                if (joined.TrySetCanceled(cancellation)) client.Dispose();
            });
            joined.Task.ContinueWith(_ => cancelling.Dispose(), TaskScheduler.Default);
            return joined.Task;
        }

        /// <summary>Sets the input that is sent for every tick from now on. Values out of range are clamped.</summary>
        /// <remarks>
        /// One that is replaced before the next tick is never sent, so use a command for what must arrive. It carries the
        /// tick on screen, for lag compensation: the one last interpolated, or else that of the newest snapshot.
        /// </remarks>
        /// <exception cref="RallyException">The client is a spectator.</exception>
        public void SetInput<T>(in T input) where T : struct, IInput => Hold(PackedWriter.Pack(input.InputType, input, strict: false), input.InputType);

        /// <summary>Sets the input of a game of plain bytes, at most 96 of them.</summary>
        /// <exception cref="RallyException">It is too large, or the client is a spectator.</exception>
        public void SetInput(ReadOnlySpan<byte> input) => Hold(input, null);

        /// <summary>Stops sending inputs, as when the game is paused. The server takes them for neutral after 6 ticks.</summary>
        public void ClearInput() => Hold(default, null);

        /// <summary>Queues a command, which the game gets once and in order. It works while reconnecting too.</summary>
        /// <returns>The number that names it in <see cref="CommandRejected"/> and <see cref="ReplyReceived"/>.</returns>
        /// <exception cref="ArgumentException">A field is out of its range.</exception>
        /// <exception cref="RallyException">It is too large, too many are waiting, or the client is a spectator or has stopped.</exception>
        public ulong Send<T>(in T command) where T : struct, ICommand => Send(Tagged.Write(command.CommandType, command).AsSpan());

        /// <summary>Queues a command of plain bytes, at most 64 KiB of them.</summary>
        /// <inheritdoc cref="Send{T}"/>
        public ulong Send(ReadOnlySpan<byte> command)
        {
            using Engine.Turn turn = _engine.Begin();
            return turn.Machine.Send(command, turn.Now);
        }

        /// <summary>Sends a command and awaits the game's reply, across resumes and failovers.</summary>
        /// <remarks>
        /// The task ends in a <see cref="Poll"/>, after the events that came before the reply. Nothing times out by itself,
        /// and cancelling does not take the command back. What <see cref="Send{T}"/> would throw, the call throws.
        /// </remarks>
        /// <exception cref="RequestException">The game refused it, or no reply can come.</exception>
        public Task<TReply> RequestAsync<TReply>(IRequest<TReply> request, CancellationToken cancellation = default) where TReply : struct, IPacked
        {
            Field type = request.CommandType;
            return Request(Tagged.Write(type, request), (ArraySegment<byte> payload, out TReply reply) => Tagged.TryRead(type.Reply!, payload, out reply), cancellation);
        }

        /// <summary>Sends a command of plain bytes and awaits the game's reply.</summary>
        /// <inheritdoc cref="RequestAsync{TReply}"/>
        public Task<byte[]> RequestAsync(ReadOnlySpan<byte> command, CancellationToken cancellation = default) =>
            Request(command, (ArraySegment<byte> payload, out byte[] reply) => (reply = payload.AsSpan().ToArray()) != null, cancellation);

        /// <summary>Looks for a fresh link at once, as after a change of network or a return from the background.</summary>
        public void Reconnect()
        {
            using Engine.Turn turn = _engine.Begin();
            if (turn.Machine.Links.IsActive) turn.Machine.Links.Refresh(turn.Now);
        }

        /// <summary>Waits for pending commands to commit, gives up the seat and closes the client. That needs no polling.</summary>
        /// <param name="cancellation">It makes the client leave at once, without waiting for its commands.</param>
        /// <exception cref="RallyException">The client has failed.</exception>
        public async Task LeaveAsync(CancellationToken cancellation = default)
        {
            _engine.Leave();
            ClientStatus status;
            using (cancellation.Register(() => Close(leave: true))) status = await _engine.Stopped.ConfigureAwait(false);
            Dispose();
            // The app may exit next, and a WebSocket writes in the background.
            await Read(machine => machine.Carriers.FlushAsync()).ConfigureAwait(false);
            cancellation.ThrowIfCancellationRequested();
            if (status.Error != null) throw status.Error;
        }

        /// <summary>Drops the link. The server holds the seat for a while, and the token can join again. Commands that have not committed may be lost.</summary>
        public void Dispose() => Close(leave: false);

        internal void ReportHash(ulong tick, uint hash)
        {
            using Engine.Turn turn = _engine.Begin();
            turn.Machine.ReportHash(tick, hash, turn.Now);
        }

        internal T Read<T>(Func<Machine, T> read)
        {
            using Engine.Turn turn = _engine.Look();
            return read(turn.Machine);
        }

        private void Close(bool leave)
        {
            using Engine.Turn turn = _engine.Begin();
            turn.Machine.Close(leave, turn.Now);
            turn.Machine.Updates.CompleteAnswers();
        }

        private void Hold(ReadOnlySpan<byte> input, Field? type)
        {
            using Engine.Turn turn = _engine.Begin();
            turn.Machine.SetInput(input, type, Volatile.Read(ref _tickOnScreen));
        }

        private Task<T> Request<T>(ReadOnlySpan<byte> command, PendingRequest<T>.Reader read, CancellationToken cancellation)
        {
            if (cancellation.IsCancellationRequested) return Task.FromCanceled<T>(cancellation);
            var request = new PendingRequest<T>(read);
            ulong number;
            using (Engine.Turn turn = _engine.Begin())
            {
                number = turn.Machine.Send(command, turn.Now);
                turn.Machine.Updates.Requests[number] = request;
            }
            request.CancelOn(cancellation, () => Read(machine => machine.Updates.Requests.Remove(number)));
            return request.Task;
        }
    }
}
