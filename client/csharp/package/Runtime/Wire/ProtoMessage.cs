using System;

namespace Rally.Wire
{
    /// <summary>
    /// A protobuf message. Parsing reuses the parts of the last one, and its bytes fields point into what was parsed.
    /// </summary>
    internal abstract class ProtoMessage
    {
        public abstract void ClearFields();

        public abstract int EncodedSize();

        public abstract void WriteFields(ref ProtoWriter writer);

        public abstract void ReadField(ref ProtoReader reader, uint tag);

        public bool TryParse(ArraySegment<byte> encoded)
        {
            ClearFields();
            var reader = new ProtoReader(encoded);
            reader.Fields(this);
            return !reader.Failed;
        }

        /// <summary>Returns the part of the buffer that was used.</summary>
        public ArraySegment<byte> WriteTo(byte[] buffer)
        {
            var writer = new ProtoWriter(buffer);
            WriteFields(ref writer);
            return new ArraySegment<byte>(buffer, 0, writer.Length);
        }

        public byte[] ToArray() => WriteTo(new byte[EncodedSize()]).Array!;

        protected static T Cleared<T>(T message) where T : ProtoMessage
        {
            message.ClearFields();
            return message;
        }
    }
}
