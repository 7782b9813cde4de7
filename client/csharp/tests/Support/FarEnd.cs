using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using System.Threading.Tasks;
using Rally.Base;
using Rally.Platform;
using Rally.Wire;

namespace Rally.Tests
{
    /// <summary>The server's end of a socket. It does only what the test says, and acknowledges all that it was sent.</summary>
    internal sealed class FarEnd : ISocket
    {
        private readonly Rig _rig;
        private ulong _seq;

        public FarEnd(Rig rig, string address, ISocketListener listener) => (_rig, Address, Listener, OpenedAt) = (rig, address, listener, rig.Now);

        public string Address { get; }

        public ISocketListener Listener { get; }

        public TimeSpan OpenedAt { get; }

        public bool IsClosed { get; private set; }

        /// <summary>If set, it takes each packet in place of Packets.</summary>
        public Action? OnSend { get; set; }

        public List<byte[]> Packets { get; } = new List<byte[]>();

        /// <summary>Those that followed the opening frame.</summary>
        public IEnumerable<Envelope> Envelopes => Packets.Skip(1).Select(Parse<Envelope>);

        public IEnumerable<Message> Messages => Envelopes.SelectMany(envelope => envelope.Messages.All());

        public static T Parse<T>(byte[] packet) where T : ProtoMessage, new()
        {
            var message = new T();
            Check.That(message.TryParse(packet), "the client's packet decodes");
            return message;
        }

        public static Envelope Carrying(ulong number, byte[] payload, MessageKind kind = MessageKind.Unspecified)
        {
            var envelope = new Envelope();
            Message message = envelope.Messages.Add();
            (message.Number, message.Kind, message.Payload) = (number, kind, payload);
            return envelope;
        }

        /// <summary>A full snapshot, in the format without deltas. The entities' ids count from 1.</summary>
        public static Envelope Showing(ulong tick, params byte[][] entities)
        {
            var body = new ByteBuffer();
            var snapshot = new Wire.Snapshot { Epoch = 1, Tick = tick };
            for (uint id = 1; id <= entities.Length; id++)
            {
                body.AddVarint(1);
                body.AddVarint((ulong)entities[id - 1].Length + 1);
                body.Add(entities[id - 1]);
                snapshot.Hash += Crc32C.Of(entities[id - 1], id);
            }
            snapshot.Body = body.Segment;
            return new Envelope { Snapshot = snapshot, Report = new InputReport { Tick = tick } };
        }

        public FarEnd Accept(OpenStatus status = OpenStatus.Accepted) => Deliver(new OpenReply { Status = status }.ToArray());

        /// <summary>Answers the newest claim. The pieces of a schema follow, last first.</summary>
        public FarEnd Welcome(Action<Welcome>? change = null, byte[]? schema = null)
        {
            Control claim = Envelopes.Last(envelope => envelope.Control != null).Control!;
            var welcome = new Welcome
            {
                Session = claim.Hello?.Session ?? claim.Resume!.Session, Generation = claim.Hello?.Generation ?? claim.Resume!.Generation,
                NextCommand = claim.Resume?.FirstPending ?? 1, NextMessage = claim.Resume?.Position + 1 ?? 1,
                MatchId = "m", TickRate = 50, SnapshotRate = 25, Epoch = 1, SchemaHash = schema == null ? 0 : Crc32C.Of(schema),
            };
            change?.Invoke(welcome);
            Say(new Control { Welcome = welcome });
            const int size = 100;
            for (int count = ((schema?.Length ?? 0) + size - 1) / size, index = count - 1; index >= 0; index--)
            {
                Say(new Control { Schema = new SchemaPiece { Index = (uint)index, Count = (uint)count, Data = schema!.Skip(index * size).Take(size).ToArray() } });
            }
            return _rig.Link = this;
        }

        public void Say(Control control) => Say(new Envelope { Control = control });

        public void Say(ulong number, string text) => Say(Carrying(number, Encoding.UTF8.GetBytes(text)));

        public void Say(Envelope envelope) => Deliver(Stamped(envelope));

        public byte[] Stamped(Envelope envelope)
        {
            envelope.Seq = ++_seq;
            if (envelope.Ack == 0 && Packets.Count > 1) (envelope.Ack, envelope.AckBits) = (Parse<Envelope>(Packets.Last()).Seq, uint.MaxValue);
            return envelope.ToArray();
        }

        public FarEnd Deliver(byte[] packet)
        {
            Listener.Received(packet);
            _rig.Run(0);
            return this;
        }

        /// <summary>Lets time pass on a link that works.</summary>
        public void Chat(int milliseconds)
        {
            for (; milliseconds > 0; milliseconds -= 50)
            {
                _rig.Run(50);
                Say(new Envelope());
            }
        }

        void ISocket.Send(ReadOnlySpan<byte> packet)
        {
            if (IsClosed) throw new InvalidOperationException("a closed socket was used");
            if (OnSend != null) OnSend();
            else Packets.Add(packet.ToArray());
        }

        Task ISocket.CloseAsync()
        {
            IsClosed = true;
            return Task.CompletedTask;
        }
    }
}
