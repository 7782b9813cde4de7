using System;
using System.Threading.Tasks;
using Rally.Platform;
using static Rally.Base.Durations;

namespace Rally.Transport
{
    internal sealed class UdpCarrier : Carrier
    {
        private const long RepeatInterval = 250 * Millisecond;
        // How long a genuine reply may take to overrule a refusal, which anyone could have sent.
        private const long RefusalGrace = 500 * Millisecond;
        // Nor is a bounce authenticated, so it takes this many in a row to end an open link.
        private const int MaxBounces = 256;

        private readonly ICrypto _crypto;
        private readonly SeatToken _seat;
        // The handshake lasts from when the socket opens until there is a cipher.
        private Handshake? _handshake;
        private DatagramCipher? _cipher;
        private LinkLoss? _refusal;
        private long _repeatAt = Never, _refuseAt = Never;
        private int _bounces;

        public UdpCarrier(Carriers all, long id, ulong standbyId, ISocket socket) : base(all, id, standbyId, socket) =>
            (_crypto, _seat) = (all.Crypto, all.Seat);

        public override long Deadline => Math.Min(_repeatAt, _refuseAt);

        public override void SocketOpened(long now)
        {
            _handshake = new Handshake(_crypto, _seat, StandbyId);
            SendInit(now);
        }

        public override void Advance(long now)
        {
            if (now >= _refuseAt) Observer.Lost(Id, _refusal!, now);
            else if (now >= _repeatAt) SendInit(now);
        }

        public override void Send(ReadOnlySpan<byte> envelope) => Write(_cipher!.Seal(DatagramType.Envelope, envelope));

        // A closed port fails a dial at once, so that the next endpoint is tried.
        public override void Bounced(long now)
        {
            if (_cipher == null || ++_bounces >= MaxBounces) Observer.Lost(Id, _refusal ?? new LinkLoss("the port is closed, or out of reach"), now);
        }

        public override void Received(ArraySegment<byte> packet, long now)
        {
            if (_handshake != null) ShakeHands(_handshake, packet, now);
            else if (_cipher != null && _cipher.TryOpen(packet, out DatagramType type, out ArraySegment<byte> payload)) Take(type, payload, now);
        }

        public override Task CloseAsync()
        {
            using (_cipher)
            {
                if (_cipher != null) Write(_cipher.Seal(DatagramType.Close, default));
            }
            return base.CloseAsync();
        }

        private void SendInit(long now)
        {
            _repeatAt = now + RepeatInterval;
            Write(_handshake!.Init);
        }

        private void ShakeHands(Handshake handshake, ArraySegment<byte> packet, long now)
        {
            switch (handshake.Receive(packet))
            {
                case Handshake.Answer.Resend:
                    SendInit(now);
                    break;
                case Handshake.Answer.Refused when _refusal == null:
                    (_refusal, _refuseAt) = (LinkLoss.Of(handshake.Reply, StandbyId), now + RefusalGrace);
                    break;
                case Handshake.Answer.Replied when Accepts(handshake.Reply, now):
                    _cipher = new DatagramCipher(_crypto, handshake.Reply.ConnectionId, handshake.Keys.Send, handshake.Keys.Receive);
                    (_handshake, _refusal, _repeatAt, _refuseAt) = (null, null, Never, Never);
                    Observer.Opened(Id, now);
                    break;
            }
        }

        private void Take(DatagramType type, ArraySegment<byte> payload, long now)
        {
            _bounces = 0;
            if (type == DatagramType.Envelope) Observer.Receive(Id, payload, now);
            else if (type == DatagramType.Challenge) Write(_cipher!.Seal(DatagramType.Response, payload));
            else if (type == DatagramType.Close) Observer.Lost(Id, new LinkLoss("the link is closed"), now);
        }
    }
}
