using System;
using Rally.Base;

namespace Rally.Typed
{
    /// <summary>Takes the fields of a value in turn from generated code. An input's are clamped, and a command's refused if out of range.</summary>
    public sealed class PackedWriter
    {
        [ThreadStatic]
        private static PackedWriter? t_writer;

        private readonly ByteBuffer _bytes = new ByteBuffer();
        private bool _strict;

        private PackedWriter()
        {
        }

        /// <summary>Writes a bool.</summary>
        public void Bool(Field field, bool value) => Integer(field, value ? 1 : 0);

        /// <summary>Writes an integer or an enum. An unsigned one of 64 bits is given as its bits.</summary>
        public void Integer(Field field, long value)
        {
            Check(field, field.Clamp(value) == value);
            field.WriteSteps(_bytes, field.Clamp(value));
        }

        /// <summary>Writes a fixed-point number, an angle or a float.</summary>
        public void Number(Field field, double value)
        {
            field.WriteSteps(_bytes, field.StepsOf(value, out bool inRange));
            Check(field, inRange);
        }

        /// <summary>Writes a string. Null is empty.</summary>
        public void Text(Field field, string? value)
        {
            int start = _bytes.Length;
            Check(field, Utf8.AddCut(_bytes, value ?? "", field.Max));
            Packed.PrefixLength(_bytes, start);
        }

        /// <summary>Writes a struct.</summary>
        public void Struct<T>(Field field, T value) where T : IPacked => value.Write(this, field);

        /// <summary>Writes a list. Null is empty, and an array that is short is filled with zeros.</summary>
        public void List<T>(Field field, T[]? elements, Action<PackedWriter, Field, T> writeElement)
        {
            elements ??= Array.Empty<T>();
            Check(field, elements.Length <= field.Max);
            int length = (int)Math.Clamp(elements.Length, field.Min, field.Max);
            Packed.WriteLength(field, _bytes, length);
            for (int i = 0; i < length; i++)
            {
                if (i < elements.Length) writeElement(this, field.Parts[0], elements[i]);
                else Packed.WriteZero(field.Parts[0], _bytes);
            }
        }

        /// <summary>The bytes are valid until this thread's next call.</summary>
        internal static ArraySegment<byte> Pack<T>(Field type, T value, bool strict) where T : IPacked
        {
            PackedWriter writer = t_writer ??= new PackedWriter();
            (writer._bytes.Length, writer._strict) = (0, strict);
            value.Write(writer, type);
            return writer._bytes.Segment;
        }

        private void Check(Field field, bool inRange)
        {
            if (_strict && !inRange) throw field.OutOfRange();
        }
    }
}
