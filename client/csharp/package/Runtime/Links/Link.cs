using Rally.Reliable;
using Rally.Transport;

namespace Rally.Links
{
    /// <summary>A handshake that is under way, or has just ended.</summary>
    internal sealed class Dial
    {
        public Dial(long id, Target target, long started) => (Id, Target, Started) = (id, target, started);

        public long Id { get; }

        public Target Target { get; }

        public long Started { get; }
    }

    /// <summary>A link whose handshake is done.</summary>
    internal sealed class Link
    {
        public Link(Dial dial, long now) => (Id, Target, Connection) = (dial.Id, dial.Target, new Connection(now));

        public long Id { get; }

        public Target Target { get; }

        public Connection Connection { get; }

        public QualityMeter Meter { get; } = new QualityMeter();

        public HalfJoiner Halves { get; } = new HalfJoiner();

        /// <summary>Whether large envelopes leave in halves.</summary>
        public bool Cuts { get; set; }

        /// <summary>That of the newest status that the server has sent on it.</summary>
        public uint Revision { get; set; }

        /// <summary>What that status said.</summary>
        public bool Asleep { get; set; }
    }
}
