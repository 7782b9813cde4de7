using System;
using Rally.Base;
using Rally.Wire;

namespace Rally.Typed
{
    /// <summary>The encoding of commands, replies and events. It converts them from and to packed bytes, which generated code deals in.</summary>
    internal static class Tagged
    {
        [ThreadStatic]
        private static ByteBuffer? t_scratch;

        /// <summary>The message is valid until this thread's next call.</summary>
        /// <exception cref="ArgumentException">A field is out of range.</exception>
        public static ArraySegment<byte> Write<T>(Field type, T value) where T : IPacked
        {
            ArraySegment<byte> packed = PackedWriter.Pack(type, value, strict: true);
            ByteBuffer message = Scratch();
            message.AddLittleEndian(type.Tag, 2);
            int at = packed.Offset;
            WriteBody(type, packed.Array!, ref at, message);
            return message.Segment;
        }

        /// <summary>Returns false for a message that is of another type, or malformed.</summary>
        public static bool TryRead<T>(Field type, ArraySegment<byte> message, out T value) where T : struct, IPacked
        {
            var reader = new ProtoReader(message);
            ByteBuffer packed = Scratch();
            bool valid = reader.LittleEndian(2) == type.Tag && !reader.Failed && ReadBody(type, reader.Take((ulong)reader.Left), packed);
            value = valid ? PackedReader.At(packed.Array, 0).Struct<T>(type) : default;
            return valid;
        }

        private static ByteBuffer Scratch()
        {
            (t_scratch ??= new ByteBuffer()).Length = 0;
            return t_scratch;
        }

        private static void WriteBody(Field field, byte[] packed, ref int at, ByteBuffer into)
        {
            switch (field.Kind)
            {
                case FieldKind.Struct:
                    foreach (Field part in field.Parts)
                    {
                        into.AddLittleEndian(part.Tag, 2);
                        int start = into.Length;
                        WriteBody(part, packed, ref at, into);
                        // A field whose body is empty is left out.
                        if (into.Length == start) into.Length -= 2;
                        else Packed.PrefixLength(into, start);
                    }
                    break;
                case FieldKind.List:
                    for (int left = Packed.ReadLength(field, packed, ref at, packed.Length); left > 0; left--)
                    {
                        int start = into.Length;
                        WriteBody(field.Parts[0], packed, ref at, into);
                        Packed.PrefixLength(into, start);
                    }
                    break;
                case FieldKind.String:
                    int length = Packed.ReadLength(field, packed, ref at, packed.Length);
                    into.Add(packed, at, length);
                    at += length;
                    break;
                default:
                    WriteScalar(field, field.ReadSteps(packed, ref at), into);
                    break;
            }
        }

        private static void WriteScalar(Field field, long steps, ByteBuffer into)
        {
            if (field.Kind == FieldKind.Enum)
            {
                into.AddLittleEndian(field.NameTags[steps], 2);
            }
            else if (steps != 0 && field.IsNumber)
            {
                double number = field.NumberOf(steps);
                int single = BitConverter.SingleToInt32Bits((float)number);
                if (field.StepsOf(BitConverter.Int32BitsToSingle(single), out bool inRange) == steps && inRange) into.AddLittleEndian((uint)single, 4);
                else into.AddLittleEndian((ulong)BitConverter.DoubleToInt64Bits(number), 8);
            }
            else if (steps != 0)
            {
                int size = 1;
                while (SignExtended((ulong)steps, size) != steps) size++;
                into.AddLittleEndian((ulong)steps, size);
            }
        }

        /// <summary>Clamps and cuts what is out of range.</summary>
        private static bool ReadBody(Field field, ArraySegment<byte> body, ByteBuffer packed)
        {
            if (body.Count == 0)
            {
                Packed.WriteZero(field, packed);
                return true;
            }
            switch (field.Kind)
            {
                case FieldKind.Struct:
                    return ReadStruct(field, body, packed);
                case FieldKind.List:
                    return ReadList(field, body, packed);
                case FieldKind.String:
                    int start = packed.Length;
                    Utf8.AddCut(packed, body, field.Max);
                    Packed.PrefixLength(packed, start);
                    return true;
                default:
                    return ReadScalar(field, body, packed);
            }
        }

        private static bool ReadStruct(Field field, ArraySegment<byte> body, ByteBuffer packed)
        {
            // Where each field's body lies. Its start is never 0, since a tag comes first.
            Span<int> starts = stackalloc int[field.Parts.Length], lengths = stackalloc int[field.Parts.Length];
            starts.Clear();
            lengths.Clear();
            var reader = new ProtoReader(body);
            while (reader.Left > 0)
            {
                ulong tag = reader.LittleEndian(2);
                ArraySegment<byte> part = reader.Bytes();
                int index = field.Parts.Length - 1;
                while (index >= 0 && field.Parts[index].Tag != tag) index--;
                if (reader.Failed || (index >= 0 && starts[index] != 0)) return false;
                if (index >= 0) (starts[index], lengths[index]) = (part.Offset, part.Count);
            }
            for (int i = 0; i < field.Parts.Length; i++)
            {
                if (!ReadBody(field.Parts[i], new ArraySegment<byte>(body.Array!, starts[i], lengths[i]), packed)) return false;
            }
            return true;
        }

        private static bool ReadList(Field field, ArraySegment<byte> body, ByteBuffer packed)
        {
            var counter = new ProtoReader(body);
            int count = 0;
            for (; counter.Left > 0 && count < field.Max; count++) counter.Bytes();
            if (counter.Failed) return false;

            var reader = new ProtoReader(body);
            Packed.WriteLength(field, packed, count);
            for (int i = 0; i < Math.Max(count, field.Min); i++)
            {
                if (!ReadBody(field.Parts[0], i < count ? reader.Bytes() : default, packed)) return false;
            }
            return true;
        }

        private static bool ReadScalar(Field field, ArraySegment<byte> body, ByteBuffer packed)
        {
            if (field.Kind == FieldKind.Enum ? body.Count != 2 : field.IsNumber ? body.Count is not (4 or 8) : body.Count > 8) return false;
            ulong raw = new ProtoReader(body).LittleEndian(body.Count);
            long steps;
            if (field.Kind == FieldKind.Enum) steps = Math.Max(field.NameTags.AsSpan().IndexOf((ushort)raw), 0);
            else if (!field.IsNumber) steps = field.Clamp(SignExtended(raw, body.Count));
            else steps = field.StepsOf(body.Count == 4 ? BitConverter.Int32BitsToSingle((int)raw) : BitConverter.Int64BitsToDouble((long)raw), out _);
            field.WriteSteps(packed, steps);
            return true;
        }

        private static long SignExtended(ulong raw, int size) => (long)(raw << (64 - 8 * size)) >> (64 - 8 * size);
    }
}
