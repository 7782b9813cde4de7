using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Threading;
using System.Threading.Tasks;
using Rally.Games.Swarm;
using Rally.Platform;

namespace Rally.Tests
{
    /// <summary>The C# side of bench/csharp. Each prints its figures as one line of JSON.</summary>
    internal static class Benchmarks
    {
        private static readonly TimeSpan WarmUp = TimeSpan.FromSeconds(5);

        /// <summary>Plays swarm at 60 frames a second, as a game would.</summary>
        public static int Frames(string token, TimeSpan duration)
        {
            var meter = new ThreadMeter();
            using RallyClient client = RallyClient.JoinAsync(token, new ClientOptions { Clock = meter, Network = meter }).Result;
            var clock = Stopwatch.StartNew();
            var spent = new double[(int)(duration.TotalSeconds * 60)];
            int frame = 0;
            long drawn = 0;
            double Frame()
            {
                Thread.Sleep((int)Math.Max(frame++ * 1000L / 60 - clock.ElapsedMilliseconds, 0));
                TimeSpan began = clock.Elapsed;
                client.Poll();
                foreach (var (_, thing) in client.Smooth<Thing>()) drawn += thing.X >= -1000 ? 1 : 0;
                client.TryPredict((uint)client.Info.Seat, (ref Thing own, in Stick stick) => (own.X, own.Y) = (own.X + 1.5 * stick.X, own.Y + 1.5 * stick.Y), out _);
                client.SetInput(new Stick { X = Math.Sin(frame / 30.0), Y = Math.Cos(frame / 30.0) });
                return (clock.Elapsed - began).TotalMilliseconds;
            }

            while (clock.Elapsed < WarmUp) Frame();
            (TimeSpan cpu, ClientStats stats, long packets) = (Process.GetCurrentProcess().TotalProcessorTime, client.Stats, meter.Packets);
            (long allocated, long drawnBefore) = (meter.Allocated + GC.GetAllocatedBytesForCurrentThread(), drawn);
            for (int i = 0; i < spent.Length; i++) spent[i] = Frame();
            allocated = meter.Allocated + GC.GetAllocatedBytesForCurrentThread() - allocated;
            cpu = Process.GetCurrentProcess().TotalProcessorTime - cpu;

            Array.Sort(spent);
            long snapshots = client.Stats.Snapshots - stats.Snapshots;
            Console.WriteLine(FormattableString.Invariant($@"{{""CPU"": {cpu.TotalMilliseconds / spent.Length}, ""Median"": {spent[spent.Length / 2]}, ""P99"": {spent[spent.Length * 99 / 100]},
                ""Allocated"": {allocated}, ""Packets"": {meter.Packets - packets}, ""Drawn"": {(drawn - drawnBefore) / spent.Length},
                ""Changed"": {(client.Stats.EntityUpdates - stats.EntityUpdates) / snapshots}, ""Resumes"": {client.Stats.Resumes - stats.Resumes}}}"));
            return 0;
        }

        /// <summary>Plays probe in each seat, and prints how many milliseconds each command took to come back.</summary>
        public static int Echoes(string[] tokens, TimeSpan duration)
        {
            // This is no multiple of a tick, so commands meet every phase of one.
            TimeSpan period = TimeSpan.FromMilliseconds(31);
            RallyClient[] clients = Task.WhenAll(tokens.Select(token => RallyClient.JoinAsync(token, new ClientOptions { Transport = TransportKind.Udp }))).Result;
            var clock = Stopwatch.StartNew();
            var delays = new List<double>();
            int done = 0;
            foreach (RallyClient client in clients)
            {
                client.SetInput(new byte[8]);
                bool past = false;
                client.EventReceived += (payload, _) =>
                {
                    var sent = new TimeSpan(BitConverter.ToInt64(payload));
                    if (sent >= WarmUp && sent < WarmUp + duration) delays.Add((clock.Elapsed - sent).TotalMilliseconds);
                    if (sent >= WarmUp + duration && !past) (past, done) = (true, done + 1);
                };
            }
            for (TimeSpan next = default; done < clients.Length; Thread.Sleep(1))
            {
                for (; next <= clock.Elapsed; next += period)
                {
                    foreach (RallyClient client in clients) client.Send(BitConverter.GetBytes(clock.Elapsed.Ticks).Concat(new byte[56]).ToArray());
                }
                foreach (RallyClient client in clients) client.Poll();
            }
            Console.WriteLine(Check.Show(delays));
            return 0;
        }

        /// <summary>The default clock and sockets, with a count of what their threads allocate. Mono can tell that only on the thread itself.</summary>
        private sealed class ThreadMeter : IClock, INetwork
        {
            [ThreadStatic]
            private static long t_counted;

            private readonly SystemClock _clock = new SystemClock();
            private readonly SystemNetwork _network = new SystemNetwork();
            private long _allocated, _packets;

            public long Allocated => Interlocked.Read(ref _allocated);

            public long Packets => Interlocked.Read(ref _packets);

            public TimeSpan Now => _clock.Now;

            public IAlarm CreateAlarm(Action ring) => _clock.CreateAlarm(() =>
            {
                ring();
                Count();
            });

            public ISocket OpenUdp(string address, ISocketListener listener) => _network.OpenUdp(address, new Listener(this, listener));

            public ISocket OpenWebSocket(string url, ISocketListener listener) => _network.OpenWebSocket(url, new Listener(this, listener));

            private void Count()
            {
                long total = GC.GetAllocatedBytesForCurrentThread();
                Interlocked.Add(ref _allocated, total - t_counted);
                t_counted = total;
            }

            private sealed class Listener : ISocketListener
            {
                private readonly ThreadMeter _meter;
                private readonly ISocketListener _inner;

                public Listener(ThreadMeter meter, ISocketListener inner) => (_meter, _inner) = (meter, inner);

                public void Opened() => _inner.Opened();

                public void Bounced() => _inner.Bounced();

                public void Closed(string reason) => _inner.Closed(reason);

                public void Received(ReadOnlySpan<byte> packet)
                {
                    _inner.Received(packet);
                    Interlocked.Increment(ref _meter._packets);
                    _meter.Count();
                }
            }
        }
    }
}
