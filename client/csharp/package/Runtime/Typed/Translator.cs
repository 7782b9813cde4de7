using System;
using Rally.Base;
using Rally.Snapshots;
using Rally.Wire;

namespace Rally.Typed
{
    /// <summary>
    /// Turns packed bytes of one version of a schema into those of another, by their fields' names. What is missing, or of
    /// another kind, is zero, and the rest is clamped.
    /// </summary>
    internal static class Translator
    {
        /// <summary>Keeps the entities that are valid, and of a type that the app has, in the app's own layout.</summary>
        public static void Entities(EntityTable entities, Schema server, Schema own, EntityTable into)
        {
            into.Clear();
            byte[] data = entities.Bytes.Array;
            for (int i = 0; i < entities.Count; i++)
            {
                ref EntityTable.Row row = ref entities[i];
                int at = row.Offset + 1, start = into.Bytes.Length;
                if (server.TypeOfEntity(data, row.Offset, row.Length) is not { } type || !Packed.IsValid(type, data, at, row.Offset + row.Length)) continue;
                if (server.Hash == own.Hash)
                {
                    into.AddFrom(entities, i);
                    continue;
                }
                int place = Field.IndexOfNamesake(own.EntityTypes, type);
                if (place < 0) continue;
                into.Bytes.AddLittleEndian((ulong)place + 1, 1);
                Convert(type, own.EntityTypes[place], data, at, into.Bytes);
                into.Add(row.Id, start);
            }
        }

        /// <summary>Gives a valid input in another layout: the same bytes, or those of the scratch buffer.</summary>
        public static ArraySegment<byte> Input(Field from, Field? to, ArraySegment<byte> input, ByteBuffer scratch)
        {
            if (to == null || to.Schema.Hash == from.Schema.Hash) return input;
            scratch.Length = 0;
            Convert(from, to, input.Array!, input.Offset, scratch);
            return scratch.Segment;
        }

        private static void Convert(Field from, Field to, byte[] data, int at, ByteBuffer into)
        {
            if (to.Kind == FieldKind.Struct && from.Kind == FieldKind.Struct) ConvertStruct(from, to, data, at, into);
            else if (to.Kind == FieldKind.List && from.Kind == FieldKind.List) ConvertList(from, to, data, at, into);
            else if (IsText(to) && IsText(from)) ConvertText(from, to, data, at, into);
            else if (IsScalar(to) && IsScalar(from) && from.Kind != FieldKind.Enum) to.WriteSteps(into, ConvertSteps(from, to, from.ReadSteps(data, ref at)));
            else Packed.WriteZero(to, into);
        }

        private static bool IsText(Field field) => field.Kind is FieldKind.String or FieldKind.Enum;

        private static bool IsScalar(Field field) => field.Kind is not (FieldKind.String or FieldKind.Struct or FieldKind.List);

        private static void ConvertStruct(Field from, Field to, byte[] data, int at, ByteBuffer into)
        {
            Span<int> starts = stackalloc int[from.Parts.Length];
            for (int i = 0; i < starts.Length; i++)
            {
                starts[i] = at;
                Packed.Skip(from.Parts[i], data, ref at, data.Length);
            }
            foreach (Field part in to.Parts)
            {
                int index = Field.IndexOfNamesake(from.Parts, part);
                if (index < 0) Packed.WriteZero(part, into);
                else Convert(from.Parts[index], part, data, starts[index], into);
            }
        }

        private static void ConvertList(Field from, Field to, byte[] data, int at, ByteBuffer into)
        {
            int given = Packed.ReadLength(from, data, ref at, data.Length), length = (int)Math.Clamp(given, to.Min, to.Max);
            Packed.WriteLength(to, into, length);
            for (int i = 0; i < Math.Min(given, length); i++)
            {
                Convert(from.Parts[0], to.Parts[0], data, at, into);
                Packed.Skip(from.Parts[0], data, ref at, data.Length);
            }
            for (int i = given; i < length; i++) Packed.WriteZero(to.Parts[0], into);
        }

        private static void ConvertText(Field from, Field to, byte[] data, int at, ByteBuffer into)
        {
            string text = from.Kind == FieldKind.Enum ? from.Names[from.ReadSteps(data, ref at)] : PackedReader.At(data, at).Text(from);
            if (to.Kind == FieldKind.Enum)
            {
                to.WriteSteps(into, Math.Max(Array.IndexOf(to.Names, text), 0));
                return;
            }
            int start = into.Length;
            Utf8.AddCut(into, text, to.Max);
            Packed.PrefixLength(into, start);
        }

        private static long ConvertSteps(Field from, Field to, long steps)
        {
            bool unsigned = to.Kind == FieldKind.Uint64;
            if (from.IsNumber || to.IsNumber)
            {
                double number = from.IsNumber ? from.NumberOf(steps) : from.Kind == FieldKind.Uint64 ? (ulong)steps : (double)steps;
                if (to.IsNumber) return to.StepsOf(number, out _);
                if (unsigned) return number <= 0 ? 0 : number >= ulong.MaxValue ? -1 : (long)(ulong)number;
                return to.Clamp(number >= long.MaxValue ? long.MaxValue : number <= long.MinValue ? long.MinValue : (long)number);
            }
            // Steps below zero stand for a large number on one side, and a negative one on the other.
            if (steps < 0 && unsigned != (from.Kind == FieldKind.Uint64)) steps = unsigned ? 0 : long.MaxValue;
            return to.Clamp(steps);
        }
    }
}
