using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Rally.Links;
using Rally.Wire;
using Rally.Wire.Api;

namespace Rally
{
    /// <summary>Takes a player from a cluster's URL to a connected match, with no backend between.</summary>
    /// <remarks>
    /// Each call signs in if it has to, and is tried again while a node is away. It fails with a <see cref="LobbyException"/>,
    /// or with a <see cref="RallyException"/> if the seat was given but cannot be reached. Any thread may call.
    /// </remarks>
    public sealed class RallyLobby
    {
        private readonly LobbyOptions _options;
        private readonly ClientOptions _joining;
        private readonly LobbyCaller _caller;

        /// <summary>Makes no call yet.</summary>
        /// <param name="url">That of the players' port. Several nodes' may be given, separated by commas.</param>
        /// <param name="options">Null means a guest with no name.</param>
        public RallyLobby(string url, LobbyOptions? options = null)
        {
            _options = options ?? new LobbyOptions();
            _caller = new LobbyCaller(url, _options);
            _joining = _options.Client.Copy();
            _joining.Relays = _joining.Relays.Concat(_caller.Urls).ToList();
            // A bad option is told now, and not once a seat has been taken.
            _ = new LinkSettings(_joining);
        }

        /// <summary>Gives the player, and signs in first unless that has been done.</summary>
        public Task<LobbyPlayer> SignInAsync(CancellationToken cancellation = default) => _caller.CallAsync((_, player) => Task.FromResult(player), cancellation);

        /// <summary>Waits in a queue, and joins the match that it gives. Cancelling leaves the queue.</summary>
        public Task<RallyClient> FindMatchAsync(string queue, CancellationToken cancellation = default) => FindMatchAsync(queue, new LobbyParty(), cancellation);

        /// <summary>The same for a member of a party, which queues once all have called this.</summary>
        public async Task<RallyClient> FindMatchAsync(string queue, LobbyParty party, CancellationToken cancellation = default)
        {
            var request = new FindMatchRequest { Queue = queue, Key = Guid.NewGuid().ToString("N"), PartySize = party.Size, Party = party.Code };
            Fill(request.Attributes, _options.Attributes, (entry, key, value) => (entry.Key, entry.Value) = (key, value));
            Fill(request.Latencies, _options.Latencies, (entry, key, value) => (entry.Key, entry.Value) = (key, value.TotalMilliseconds));

            SynchronizationContext? caller = SynchronizationContext.Current;
            int missing = -1;
            void Tell(FindMatchResponse news)
            {
                if (news.Party == "" || news.Missing == missing || party.Changed is not { } changed) return;
                missing = news.Missing;
                if (caller == null) changed(news.Party, news.Missing);
                else caller.Post(_ => changed(news.Party, news.Missing), null);
            }

            string token = await _caller.CallAsync(async (call, _) =>
            {
                await call.OpenStreamAsync("FindMatch", request).ConfigureAwait(false);
                while (true)
                {
                    FindMatchResponse news = await call.NextAsync(new FindMatchResponse()).ConfigureAwait(false);
                    Tell(news);
                    // A founder who comes back joins its own party.
                    request.Party = news.Party;
                    if (news.Token != "") return news.Token;
                }
            }, cancellation).ConfigureAwait(false);
            return await JoinAsync(token, "", cancellation).ConfigureAwait(false);
        }

        /// <summary>Starts a private match of a queue's game, and joins it. Others come in by its <see cref="RallyClient.RoomCode"/>.</summary>
        public Task<RallyClient> CreateRoomAsync(string queue, CancellationToken cancellation = default) =>
            CreateAsync(new CreateRoomRequest { Queue = queue }, cancellation);

        /// <summary>The same for a room that <see cref="ListRoomsAsync"/> shows.</summary>
        public Task<RallyClient> CreatePublicRoomAsync(string queue, CancellationToken cancellation = default) =>
            CreateAsync(new CreateRoomRequest { Queue = queue, Public = true }, cancellation);

        /// <summary>Joins the room with a code, as the player typed it.</summary>
        public Task<RallyClient> JoinRoomAsync(string code, CancellationToken cancellation = default) => EnterAsync(new JoinRoomRequest { Code = code }, cancellation);

        /// <summary>Joins a room that <see cref="ListRoomsAsync"/> gave.</summary>
        public Task<RallyClient> JoinPublicRoomAsync(string matchId, CancellationToken cancellation = default) =>
            EnterAsync(new JoinRoomRequest { MatchId = matchId }, cancellation);

        /// <summary>Gives the first 100 public rooms that have a seat free, and each of some labels. An empty queue means all.</summary>
        public async Task<IReadOnlyList<LobbyRoom>> ListRoomsAsync(string queue = "", IReadOnlyDictionary<string, string>? labels = null, CancellationToken cancellation = default)
        {
            var request = new ListRoomsRequest { Queue = queue };
            Fill(request.Attributes, _options.Attributes, (entry, key, value) => (entry.Key, entry.Value) = (key, value));
            if (labels != null) Fill(request.Labels, labels, (entry, key, value) => (entry.Key, entry.Value) = (key, value));
            while (true)
            {
                ListRoomsResponse page = await CallAsync("ListRooms", request, new ListRoomsResponse(), cancellation).ConfigureAwait(false);
                if (page.Rooms.Count > 0 || page.NextPageToken == "") return page.Rooms.All().Select(room => new LobbyRoom(room)).ToList();
                request.PageToken = page.NextPageToken;
            }
        }

        /// <summary>Lists the seats that the player holds, newest first, as after the app has restarted.</summary>
        public async Task<IReadOnlyList<LobbySeat>> ListSeatsAsync(CancellationToken cancellation = default)
        {
            RejoinResponse reply = await CallAsync("Rejoin", new RejoinRequest(), new RejoinResponse(), cancellation).ConfigureAwait(false);
            return reply.Matches.All().Select(seat => new LobbySeat(seat)).ToList();
        }

        /// <summary>Goes back to one of those seats.</summary>
        public Task<RallyClient> ResumeAsync(LobbySeat seat, CancellationToken cancellation = default) => JoinAsync(seat.Token, seat.RoomCode, cancellation);

        private static void Fill<TEntry, TValue>(Repeated<TEntry> map, IEnumerable<KeyValuePair<string, TValue>> pairs, Action<TEntry, string, TValue> set)
            where TEntry : ProtoMessage
        {
            foreach (KeyValuePair<string, TValue> pair in pairs) set(map.Add(), pair.Key, pair.Value);
        }

        private async Task<RallyClient> CreateAsync(CreateRoomRequest request, CancellationToken cancellation)
        {
            Fill(request.Attributes, _options.Attributes, (entry, key, value) => (entry.Key, entry.Value) = (key, value));
            CreateRoomResponse room = await CallAsync("CreateRoom", request, new CreateRoomResponse(), cancellation).ConfigureAwait(false);
            return await JoinAsync(room.Token, room.Code, cancellation).ConfigureAwait(false);
        }

        private async Task<RallyClient> EnterAsync(JoinRoomRequest request, CancellationToken cancellation)
        {
            Fill(request.Attributes, _options.Attributes, (entry, key, value) => (entry.Key, entry.Value) = (key, value));
            JoinRoomResponse seat = await CallAsync("JoinRoom", request, new JoinRoomResponse(), cancellation).ConfigureAwait(false);
            return await JoinAsync(seat.Token, "", cancellation).ConfigureAwait(false);
        }

        private Task<T> CallAsync<T>(string method, ProtoMessage request, T reply, CancellationToken cancellation) where T : ProtoMessage =>
            _caller.CallAsync((call, _) => call.UnaryAsync(method, request, reply), cancellation);

        private async Task<RallyClient> JoinAsync(string token, string code, CancellationToken cancellation)
        {
            RallyClient client = await RallyClient.JoinAsync(token, _joining, cancellation).ConfigureAwait(false);
            client.RoomCode = code;
            return client;
        }
    }
}
