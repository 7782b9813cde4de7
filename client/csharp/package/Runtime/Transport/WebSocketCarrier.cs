using System;
using Rally.Platform;
using Rally.Reliable;
using Rally.Wire;

namespace Rally.Transport
{
    internal sealed class WebSocketCarrier : Carrier
    {
        private readonly SeatToken _seat;
        private bool _accepted;

        public WebSocketCarrier(Carriers all, long id, ulong standbyId, ISocket socket) : base(all, id, standbyId, socket) => _seat = all.Seat;

        public override void SocketOpened(long now) => Write(new Open { Version = Limits.Version, Token = _seat.Text, StandbyId = StandbyId }.ToArray());

        public override void Send(ReadOnlySpan<byte> envelope) => Write(envelope);

        public override void Received(ArraySegment<byte> packet, long now)
        {
            if (_accepted)
            {
                Observer.Receive(Id, packet, now);
                return;
            }
            var reply = new OpenReply();
            _accepted = Accepts(reply.TryParse(packet) ? reply : new OpenReply(), now);
            if (_accepted) Observer.Opened(Id, now);
        }
    }
}
