using System;
using System.Threading.Tasks;
using Rally.Platform;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Transport
{
    /// <summary>Is told what becomes of links. Each call may close any of them.</summary>
    internal interface ILinkObserver
    {
        void Opened(long link, long now);

        /// <summary>The envelope is valid during the call.</summary>
        void Receive(long link, ArraySegment<byte> envelope, long now);

        void Lost(long link, LinkLoss loss, long now);
    }

    /// <summary>Opens a link on a socket, and then carries its envelopes.</summary>
    internal abstract class Carrier
    {
        private readonly ISocket _socket;
        private readonly Carriers _all;

        protected Carrier(Carriers all, long id, ulong standbyId, ISocket socket) => (_all, Id, StandbyId, _socket) = (all, id, standbyId, socket);

        public long Id { get; }

        /// <summary>When Advance is next needed.</summary>
        public virtual long Deadline => Never;

        protected ulong StandbyId { get; }

        protected ILinkObserver Observer => _all.Observer;

        public abstract void SocketOpened(long now);

        public abstract void Received(ArraySegment<byte> packet, long now);

        public abstract void Send(ReadOnlySpan<byte> envelope);

        public virtual void Bounced(long now)
        {
        }

        public virtual void Advance(long now)
        {
        }

        public virtual Task CloseAsync() => _socket.CloseAsync();

        protected void Write(ReadOnlySpan<byte> packet)
        {
            _all.BytesSent += packet.Length;
            _socket.Send(packet);
        }

        /// <summary>Tells of the link's loss, unless the reply has opened it.</summary>
        protected bool Accepts(OpenReply reply, long now)
        {
            LinkLoss? loss = LinkLoss.Of(reply, StandbyId);
            if (loss != null) Observer.Lost(Id, loss, now);
            return loss == null;
        }
    }
}
