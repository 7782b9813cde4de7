using System;
using Rally.Base;
using Rally.Platform;

namespace Rally.Transport
{
    /// <summary>Brings the news of all sockets, from any threads, to the one that works on it.</summary>
    internal sealed class Mailbox
    {
        // Beyond this packets are lost, as in a socket's buffer.
        private const int MaxPackets = 2048;
        private const int MaxPacketSize = 8256;

        private readonly Ring<News> _news = new Ring<News>();
        private readonly IAlarm _alarm;

        public Mailbox(IAlarm alarm) => _alarm = alarm;

        public enum Kind
        {
            Opened,
            Received,
            Bounced,
            Closed,
        }

        public int Count
        {
            get
            {
                lock (_news) return _news.Count;
            }
        }

        public ISocketListener ListenerFor(long link) => new Listener(this, link);

        /// <summary>There must be some. Its packet is the caller's to return to Payloads.</summary>
        public News Take()
        {
            lock (_news) return _news.Pop();
        }

        private void Post(long link, Kind kind, ReadOnlySpan<byte> packet = default, string reason = "")
        {
            lock (_news)
            {
                if (kind is Kind.Received or Kind.Bounced && (_news.Count >= MaxPackets || packet.Length > MaxPacketSize)) return;
                _news.Push(new News { Link = link, Kind = kind, Packet = Payloads.Copy(packet), Reason = reason });
            }
            _alarm.RingBy(TimeSpan.Zero);
        }

        public struct News
        {
            public long Link;
            public Kind Kind;
            public ArraySegment<byte> Packet;
            public string Reason;
        }

        private sealed class Listener : ISocketListener
        {
            private readonly Mailbox _mailbox;
            private readonly long _link;

            public Listener(Mailbox mailbox, long link) => (_mailbox, _link) = (mailbox, link);

            public void Opened() => _mailbox.Post(_link, Kind.Opened);

            public void Received(ReadOnlySpan<byte> packet) => _mailbox.Post(_link, Kind.Received, packet);

            public void Bounced() => _mailbox.Post(_link, Kind.Bounced);

            public void Closed(string reason) => _mailbox.Post(_link, Kind.Closed, reason: reason);
        }
    }
}
