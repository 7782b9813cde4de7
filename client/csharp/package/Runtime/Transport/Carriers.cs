using System;
using System.Collections.Generic;
using System.Threading.Tasks;
using Rally.Base;
using Rally.Platform;
using static Rally.Base.Durations;

namespace Rally.Transport
{
    /// <summary>All of a client's links and dials, by id. Only Advance calls the observer, which closes each link that is lost.</summary>
    internal sealed class Carriers
    {
        private readonly INetwork _network;
        private readonly Mailbox _mailbox;
        private readonly List<Carrier> _open = new List<Carrier>();
        private readonly List<Task> _closing = new List<Task>();
        // None is used twice, so news of an old link cannot be taken for news of another.
        private long _lastId;

        public Carriers(SeatToken seat, INetwork network, ICrypto crypto, IAlarm alarm, ILinkObserver observer) =>
            (Seat, _network, Crypto, _mailbox, Observer) = (seat, network, crypto, new Mailbox(alarm), observer);

        public SeatToken Seat { get; }

        public ICrypto Crypto { get; }

        public ILinkObserver Observer { get; }

        public long BytesSent { get; set; }

        public long BytesReceived { get; private set; }

        public long Deadline
        {
            get
            {
                long deadline = Never;
                foreach (Carrier carrier in _open) deadline = Math.Min(deadline, carrier.Deadline);
                return deadline;
            }
        }

        /// <summary>Starts a handshake from a fresh socket. With a standby's id, it asks for a standby link to that node.</summary>
        public long Dial(Target target, ulong standbyId = 0)
        {
            long id = ++_lastId;
            ISocketListener listener = _mailbox.ListenerFor(id);
            if (target.Kind == TransportKind.Udp) _open.Add(new UdpCarrier(this, id, standbyId, _network.OpenUdp(target.Address, listener)));
            else _open.Add(new WebSocketCarrier(this, id, standbyId, _network.OpenWebSocket(target.Address, listener)));
            return id;
        }

        public void Send(long id, ReadOnlySpan<byte> envelope) => Find(id)?.Send(envelope);

        public void Close(long id)
        {
            if (Find(id) is not { } carrier) return;
            _open.Remove(carrier);
            _closing.RemoveAll(task => task.IsCompleted);
            _closing.Add(carrier.CloseAsync());
        }

        /// <summary>Ends once the links that were closed have sent what they had.</summary>
        public Task FlushAsync() => Task.WhenAll(_closing);

        /// <summary>Works through the sockets' news, and the handshakes' timers.</summary>
        public void Advance(long now)
        {
            for (int count = _mailbox.Count; count > 0; count--)
            {
                Mailbox.News news = _mailbox.Take();
                if (Find(news.Link) is { } carrier) Tell(carrier, news, now);
                Payloads.Return(news.Packet);
            }
            // A call may close others. One that is passed over for it is still due afterwards.
            for (int i = 0; i < _open.Count; i++) _open[i].Advance(now);
        }

        private void Tell(Carrier carrier, in Mailbox.News news, long now)
        {
            BytesReceived += news.Packet.Count;
            switch (news.Kind)
            {
                case Mailbox.Kind.Opened: carrier.SocketOpened(now); break;
                case Mailbox.Kind.Received: carrier.Received(news.Packet, now); break;
                case Mailbox.Kind.Bounced: carrier.Bounced(now); break;
                default: Observer.Lost(carrier.Id, new LinkLoss(news.Reason), now); break;
            }
        }

        private Carrier? Find(long id)
        {
            foreach (Carrier carrier in _open)
            {
                if (carrier.Id == id) return carrier;
            }
            return null;
        }
    }
}
