using Rally.Wire;

namespace Rally.Transport
{
    /// <summary>Why a dial failed, or a link ended.</summary>
    internal sealed class LinkLoss
    {
        public LinkLoss(string reason) => Reason = reason;

        public string Reason { get; }

        /// <summary>Set if another try with the same token would get the same answer.</summary>
        public RallyException? Refusal { get; private set; }

        public Endpoint? Redirect { get; private set; }

        /// <summary>Gives null if the link that was asked for is open.</summary>
        public static LinkLoss? Of(OpenReply reply, ulong standbyId)
        {
            // A node that knows no standby links answers with one to the owner, which will not do.
            if (reply.Status == (standbyId == 0 ? OpenStatus.Accepted : OpenStatus.StandingBy)) return null;
            if (reply.Status == OpenStatus.Redirect) return new LinkLoss("the match is on another node") { Redirect = Endpoint.Of(reply.Redirect) };

            RallyException? refusal = reply.Status switch
            {
                OpenStatus.BadToken => new RallyException(RallyError.BadToken),
                OpenStatus.WrongVersion => new RallyException(RallyError.WrongVersion),
                OpenStatus.MatchOver => new RallyException(RallyError.MatchOver, reply.EndReason) { EndReason = reply.EndReason },
                OpenStatus.CannotWake => new RallyException(RallyError.CannotWake),
                _ => null,
            };
            return new LinkLoss(refusal?.Message ?? "the node cannot reach the match") { Refusal = refusal };
        }

        /// <summary>Gives null for a close that ends only the one link.</summary>
        public static RallyException? RefusalOf(Close close)
        {
            RallyError? error = close.Reason switch
            {
                CloseReason.BadToken => RallyError.BadToken,
                CloseReason.WrongVersion => RallyError.WrongVersion,
                CloseReason.MatchOver => RallyError.MatchOver,
                CloseReason.TokenExpired => RallyError.Expired,
                CloseReason.SeatGone => RallyError.SeatGone,
                CloseReason.Replaced => RallyError.Replaced,
                CloseReason.Full => RallyError.Full,
                _ => null,
            };
            return error == null ? null : new RallyException(error.Value, close.Detail);
        }
    }
}
