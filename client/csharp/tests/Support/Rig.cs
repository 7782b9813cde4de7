using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading.Tasks;
using Rally.Platform;
using Rally.Wire;

namespace Rally.Tests
{
    /// <summary>A client in virtual time, over sockets whose far end the test plays.</summary>
    internal sealed class Rig : IClock, IAlarm, INetwork
    {
        private Action _ring = () => { };
        private TimeSpan _due = TimeSpan.MaxValue;

        public Rig(Action<ClientOptions>? configure = null, System.Threading.CancellationToken cancellation = default)
        {
            var options = new ClientOptions { Clock = this, Network = this, Transport = TransportKind.WebSocket };
            configure?.Invoke(options);
            Joining = RallyClient.JoinAsync(TokenText, options, cancellation);
            Run(0);
        }

        public static string TokenText
        {
            get
            {
                var token = new Token { Secret = new byte[32], Sealed = new byte[40] };
                Wire.Endpoint endpoint = token.Endpoints.Add();
                (endpoint.Udp, endpoint.Ws) = ("a:1", "ws://a");
                return "rally1." + Convert.ToBase64String(token.ToArray()).Replace('+', '-').Replace('/', '_').TrimEnd('=');
            }
        }

        public TimeSpan Now { get; set; }

        public Task<RallyClient> Joining { get; }

        public RallyClient Client => Joining.IsCompleted ? Joining.GetAwaiter().GetResult() : throw new Exception("the client has not joined");

        public List<FarEnd> Sockets { get; } = new List<FarEnd>();

        /// <summary>The one that was last welcomed.</summary>
        public FarEnd Link { get; set; } = null!;

        /// <summary>What the app has been told.</summary>
        public List<string> Told { get; } = new List<string>();

        /// <summary>Gives a client that is seated and has been polled once.</summary>
        public static Rig Seated(Action<Welcome>? change = null, Action<ClientOptions>? configure = null, byte[]? schema = null, Action<RallyClient>? prepare = null)
        {
            var rig = new Rig(configure);
            rig.Sockets[0].Accept().Welcome(change, schema);
            RallyClient client = rig.Client;
            prepare?.Invoke(client);
            client.Poll();
            client.StatusChanged += status => rig.Told.Add(status.Error?.Error.ToString() ?? status.State.ToString());
            client.EventReceived += (payload, _) => rig.Told.Add(Encoding.UTF8.GetString(payload.ToArray()));
            client.Resynced += () => rig.Told.Add("resync");
            return rig;
        }

        /// <summary>Polls, and takes what the app has been told since the last call.</summary>
        public string[] News()
        {
            Client.Poll();
            string[] news = Told.ToArray();
            Told.Clear();
            return news;
        }

        public void Run(double milliseconds)
        {
            TimeSpan end = Now + TimeSpan.FromTicks((long)(milliseconds * TimeSpan.TicksPerMillisecond));
            for (int rings = 0; _due <= end; rings++)
            {
                Check.That(rings < 1000 + 2 * milliseconds, "the client comes to rest");
                (Now, _due) = (_due > Now ? _due : Now, TimeSpan.MaxValue);
                _ring();
            }
            Now = end;
        }

        IAlarm IClock.CreateAlarm(Action ring)
        {
            _ring = ring;
            return this;
        }

        void IAlarm.RingBy(TimeSpan time) => _due = time < _due ? time : _due;

        void IDisposable.Dispose() => _ring = () => { };

        ISocket INetwork.OpenUdp(string address, ISocketListener listener) => Open(address, listener);

        ISocket INetwork.OpenWebSocket(string url, ISocketListener listener) => Open(url, listener);

        private FarEnd Open(string address, ISocketListener listener)
        {
            Sockets.Add(new FarEnd(this, address, listener));
            listener.Opened();
            return Sockets.Last();
        }
    }
}
