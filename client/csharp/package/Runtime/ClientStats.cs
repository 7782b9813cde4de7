using Rally.Play;

namespace Rally
{
    /// <summary>What a client has done since it joined.</summary>
    public readonly struct ClientStats
    {
        internal ClientStats(Machine machine)
        {
            Session session = machine.Session;
            (Resumes, Resyncs, HashMismatches) = (machine.Links.Resumes, session.Channel.Resyncs, session.Snapshots.HashMismatches);
            (InputsSent, InputsMissed) = (session.Inputs.Sent, session.Inputs.Missed);
            (Snapshots, EntityUpdates) = (session.Snapshots.Applied + session.Channel.Frames, session.Snapshots.Updates);
            Dropped = machine.Links.Dropped + session.Unkept + session.Snapshots.Malformed;
            (BytesSent, BytesReceived) = (machine.Carriers.BytesSent, machine.Carriers.BytesReceived);
        }

        /// <summary>Moves of the seat to a new link.</summary>
        public long Resumes { get; }

        /// <summary>Times that events were missed for good.</summary>
        public long Resyncs { get; }

        /// <summary>Snapshots that did not add up, and were made good by a full one.</summary>
        public long HashMismatches { get; }

        /// <summary>Ticks for which an input was sent.</summary>
        public long InputsSent { get; }

        /// <summary>Inputs that were not at the server when their tick ran.</summary>
        public long InputsMissed { get; }

        /// <summary>Snapshots applied, or in lockstep, frames.</summary>
        public long Snapshots { get; }

        /// <summary>Entities that those added or changed.</summary>
        public long EntityUpdates { get; }

        /// <summary>Envelopes from the server that were malformed or repeated.</summary>
        public long Dropped { get; }

        /// <summary>Payload bytes given to the sockets.</summary>
        public long BytesSent { get; }

        /// <summary>Payload bytes taken from the sockets.</summary>
        public long BytesReceived { get; }
    }
}
