using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Net.Http;
using System.Threading;
using System.Threading.Tasks;
using Rally.Wire.Api;

namespace Rally
{
    /// <summary>Makes a player's calls: it signs in when it must, and tries again, at the next node, while one is away.</summary>
    internal sealed class LobbyCaller
    {
        // This outlasts a dead node's place in a load balancer.
        private static readonly TimeSpan Patience = TimeSpan.FromSeconds(15);
        private const int FirstPauseMs = 50, LongestPauseMs = 1000;

        private static readonly Lazy<HttpClient> SharedHttp = new Lazy<HttpClient>(() => new HttpClient { Timeout = Timeout.InfiniteTimeSpan });

        private readonly LobbyOptions _options;
        // It is held for a whole sign-in, so that calls made at once are one guest's.
        private readonly SemaphoreSlim _signing = new SemaphoreSlim(1);
        // It has no id until it has signed in.
        private volatile LobbyPlayer _player;
        private volatile int _node;

        public LobbyCaller(string urls, LobbyOptions options)
        {
            string session = options.Session.Trim('\uFEFF').Trim();
            // What cannot stand in a header is no session, and the lobby would take a damaged one for none too.
            (_options, _player) = (options, new LobbyPlayer("", session.All(letter => letter is > ' ' and <= '~') ? session : ""));
            Urls = urls.Split(',').Select(Normalized).ToList();
        }

        /// <summary>Each ends with a slash.</summary>
        public IReadOnlyList<string> Urls { get; }

        /// <summary>Makes attempts until one has an answer that another node would give too.</summary>
        public async Task<T> CallAsync<T>(Func<ConnectCall, LobbyPlayer, Task<T>> attempt, CancellationToken cancellation)
        {
            var unheard = Stopwatch.StartNew();
            bool renewed = false;
            for (int pause = FirstPauseMs; ; pause = Math.Min(2 * pause, LongestPauseMs))
            {
                int node = _node;
                LobbyPlayer? player = null;
                ConnectCall? call = null;
                try
                {
                    player = await SignInAsync(node, cancellation).ConfigureAwait(false);
                    using (call = NewCall(node, player, cancellation)) return await attempt(call, player).ConfigureAwait(false);
                }
                catch (LobbyException error) when (error.Error == LobbyError.BadSignIn && player != null && !renewed)
                {
                    (renewed, _player) = (true, new LobbyPlayer("", player.Session));
                }
                catch (LobbyException error) when (error.IsPassing && (call?.WasHeard == true || unheard.Elapsed < Patience))
                {
                    if (call?.WasHeard == true) (unheard, pause) = (Stopwatch.StartNew(), FirstPauseMs);
                    await Task.Delay(pause, cancellation).ConfigureAwait(false);
                    _node = (node + 1) % Urls.Count;
                }
            }
        }

        private static string Normalized(string url)
        {
            if (!Uri.TryCreate(url.Trim(), UriKind.Absolute, out Uri? parsed) || parsed.Scheme is not ("http" or "https" or "ws" or "wss"))
            {
                throw new ArgumentException($"The lobby's URL must begin with http:// or https://, which \"{url}\" does not.");
            }
            return $"{(parsed.Scheme is "https" or "wss" ? "https" : "http")}://{parsed.Authority}{parsed.AbsolutePath.TrimEnd('/')}/";
        }

        private ConnectCall NewCall(int node, LobbyPlayer player, CancellationToken cancellation) =>
            new ConnectCall(_options.Http ?? SharedHttp.Value, Urls[node], player.Session, cancellation);

        private async Task<LobbyPlayer> SignInAsync(int node, CancellationToken cancellation)
        {
            await _signing.WaitAsync(cancellation).ConfigureAwait(false);
            try
            {
                LobbyPlayer player = _player;
                if (player.Id != "") return player;
                var request = new SignInRequest { Name = _options.Name };
                if (_options.Jwt != null) request.Jwt = await _options.Jwt(cancellation).ConfigureAwait(false);

                using ConnectCall call = NewCall(node, player, cancellation);
                SignInResponse reply = await call.UnaryAsync("SignIn", request, new SignInResponse()).ConfigureAwait(false);
                return _player = new LobbyPlayer(reply.PlayerId, reply.Session);
            }
            finally
            {
                _signing.Release();
            }
        }
    }
}
