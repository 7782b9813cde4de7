using System;
using Rally.Base;
using Rally.Wire;

namespace Rally.Typed
{
    /// <summary>The encoding of entities and inputs, by their description alone.</summary>
    internal static class Packed
    {
        /// <summary>Tells whether some bytes are one value. The other readers take only such bytes, and check nothing.</summary>
        public static bool IsValid(Field type, byte[] data, int at, int end) => Skip(type, data, ref at, end) && at == end;

        /// <summary>Moves past a value, unless it is malformed.</summary>
        public static bool Skip(Field field, byte[] data, ref int at, int end)
        {
            if (field.Kind == FieldKind.Struct)
            {
                foreach (Field part in field.Parts)
                {
                    if (!Skip(part, data, ref at, end)) return false;
                }
                return true;
            }
            if (field.Kind != FieldKind.String && field.Kind != FieldKind.List) return field.Size <= end - at && field.AreValid(field.ReadSteps(data, ref at));

            int length = ReadLength(field, data, ref at, end);
            if (length < 0) return false;
            if (field.Kind == FieldKind.String)
            {
                at += length;
                return Utf8.IsValid(data, at - length, at);
            }
            while (length > 0 && Skip(field.Parts[0], data, ref at, end)) length--;
            return length == 0;
        }

        /// <summary>Reads that of a string or list, or gives -1. Every element takes a byte at least.</summary>
        public static int ReadLength(Field field, byte[] data, ref int at, int end)
        {
            ulong length = (ulong)field.Max;
            if (!IsArray(field))
            {
                var reader = new ProtoReader(new ArraySegment<byte>(data, at, end - at));
                length = reader.Varint();
                if (reader.Failed) return -1;
                at = end - reader.Left;
            }
            return length <= (ulong)field.Max && length <= (ulong)(end - at) ? (int)length : -1;
        }

        public static void WriteLength(Field list, ByteBuffer into, int length)
        {
            if (!IsArray(list)) into.AddVarint((ulong)length);
        }

        /// <summary>Writes the value in range that is nearest to zero.</summary>
        public static void WriteZero(Field field, ByteBuffer into)
        {
            switch (field.Kind)
            {
                case FieldKind.Struct:
                    foreach (Field part in field.Parts) WriteZero(part, into);
                    break;
                case FieldKind.List when IsArray(field):
                    for (int i = 0; i < field.Max; i++) WriteZero(field.Parts[0], into);
                    break;
                case FieldKind.List:
                case FieldKind.String:
                    into.AddVarint(0);
                    break;
                default:
                    field.WriteSteps(into, field.Clamp(0));
                    break;
            }
        }

        /// <summary>Puts the length of all that has been written since an offset in front of it.</summary>
        public static void PrefixLength(ByteBuffer into, int start)
        {
            int length = into.Length - start, size = ProtoSize.Varint((ulong)length), end = into.Length + size;
            into.Extend(size);
            Buffer.BlockCopy(into.Array, start, into.Array, start + size, length);
            into.Length = start;
            into.AddVarint((ulong)length);
            into.Length = end;
        }

        private static bool IsArray(Field field) => field.Kind == FieldKind.List && field.Min == field.Max;
    }
}
