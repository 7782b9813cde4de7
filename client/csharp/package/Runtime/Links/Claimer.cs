using System;
using Rally.Reliable;
using Rally.Transport;
using Rally.Wire;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>Asks for the seat, on one link at a time.</summary>
    internal sealed class Claimer
    {
        // The most that a welcome may ask of the client's clock.
        private const uint MaxTickRate = 1000;

        private static readonly Feature[] Features = { Feature.Sleep, Feature.Deltas, Feature.Schema, Feature.LongResult, Feature.Halves };

        private readonly Carriers _carriers;
        private readonly Sender _sender;
        private readonly Func<Resume?> _progress;
        private readonly ulong _session;
        // It rises with each link claimed on, and the server seats the highest that it has seen. So a late claim cannot
        // take the seat back, and any claim may have unseated the link before it, whether or not it was answered.
        private ulong _generation;

        /// <param name="carriers">It closes the links of claims that are dropped.</param>
        /// <param name="sender">It sends the claims.</param>
        /// <param name="progress">Gives a new resume that says where play stands, or null before the first welcome.</param>
        /// <param name="session">It is not 0. Another session's claim replaces this one.</param>
        public Claimer(Carriers carriers, Sender sender, Func<Resume?> progress, ulong session) =>
            (_carriers, _sender, _progress, _session) = (carriers, sender, progress, session);

        /// <summary>The claim that awaits its answer. Its link is closed here, unless Take hands it on.</summary>
        public Claim? Pending { get; private set; }

        /// <summary>That of the last welcome to be taken.</summary>
        public Typed.Schema? Schema { get; private set; }

        public long Deadline => Pending?.RepeatAt ?? Never;

        /// <summary>Claims the seat on a link, in place of any claim that is pending.</summary>
        public void Begin(Link link, long now)
        {
            Drop();
            _generation++;
            Pending = new Claim(link, _progress(), now);
            Send(now);
        }

        public void Send(long now)
        {
            var control = new Control { Resume = _progress() };
            if (control.Resume is { } resume)
            {
                (resume.Version, resume.Session, resume.Generation, resume.SchemaHash) = (Limits.Version, _session, _generation, Schema?.Hash ?? 0);
                resume.Features.AddRange(Features);
            }
            else
            {
                control.Hello = new Hello { Version = Limits.Version, Session = _session, Generation = _generation };
                control.Hello.Features.AddRange(Features);
            }
            Pending!.RepeatAt = now + LinkSettings.ClaimInterval;
            _sender.Send(Pending.Link, now, control);
        }

        /// <summary>The welcome in a control message, if it is for the newest claim and makes sense.</summary>
        public Welcome? AnswerIn(Control? control) =>
            (control?.Welcome ?? control?.Resumed) is { TickRate: > 0 and <= MaxTickRate, NextCommand: > 0, NextMessage: > 0 } welcome
                && welcome.Session == _session && welcome.Generation == _generation ? welcome : null;

        /// <summary>Tells whether the client has the schema that a welcome names. If not, it keeps the packet.</summary>
        public bool LearnSchema(Welcome welcome, ArraySegment<byte> packet)
        {
            if (welcome.SchemaHash == 0) Schema = null;
            if (welcome.SchemaHash == (Schema?.Hash ?? 0)) return true;
            if (Pending!.EncodedSchema is not { } encoded)
            {
                Pending.WaitingAnswer = packet.AsSpan().ToArray();
                return false;
            }
            // One that this release cannot read leaves the client with the bytes alone.
            Schema = Typed.Schema.TryParse(encoded);
            return true;
        }

        public Link Take()
        {
            Link link = Pending!.Link;
            Pending = null;
            return link;
        }

        public void Drop()
        {
            if (Pending != null) _carriers.Close(Take().Id);
        }
    }
}
