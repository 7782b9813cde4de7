using System;
using System.Buffers.Binary;

namespace Rally.Transport
{
    internal enum DatagramType
    {
        Init = 1,
        Reply,
        Cookie,
        Refusal,
        Envelope,
        Challenge,
        Response,
        Close,
    }

    /// <summary>What every datagram opens with. docs/transport.md has the layout.</summary>
    internal readonly struct DatagramHeader
    {
        public const int Size = 10;
        public const int MaxDatagram = 1200;
        public const int CurrentVersion = 1;

        private const byte Magic = 0xD2;

        public readonly DatagramType Type;
        public readonly ulong Id;
        public readonly int Version;

        public DatagramHeader(DatagramType type, ulong id, int version = CurrentVersion) => (Type, Id, Version) = (type, id, version);

        public static bool TryParse(Span<byte> packet, out DatagramHeader header)
        {
            bool valid = packet.Length >= Size && packet.Length <= MaxDatagram && packet[0] == Magic;
            header = valid ? new DatagramHeader((DatagramType)(packet[1] & 15), BinaryPrimitives.ReadUInt64BigEndian(packet.Slice(2)), packet[1] >> 4) : default;
            return valid;
        }

        public void WriteTo(Span<byte> packet)
        {
            packet[0] = Magic;
            packet[1] = (byte)(Version << 4 | (int)Type);
            BinaryPrimitives.WriteUInt64BigEndian(packet.Slice(2), Id);
        }
    }
}
