using System;
using Rally.Wire;

namespace Rally.Typed
{
    /// <summary>Gives generated code the fields of a value in turn, blended with those of an earlier one if need be.</summary>
    public sealed class PackedReader
    {
        [ThreadStatic]
        private static PackedReader? t_reader;

        private byte[] _data = Array.Empty<byte>(), _earlier = Array.Empty<byte>();
        private int _at, _earlierAt;
        // Fields before this offset have no counterpart in the earlier value.
        private int _blendFrom;
        private double _fraction;

        private PackedReader()
        {
        }

        /// <summary>Reads a bool.</summary>
        public bool Bool(Field field) => Integer(field) != 0;

        /// <summary>Reads an integer or an enum. An unsigned one of 64 bits comes as its bits.</summary>
        public long Integer(Field field)
        {
            bool paired = _at >= _blendFrom;
            long value = field.ReadSteps(_data, ref _at);
            if (!paired) return value;
            long earlier = field.ReadSteps(_earlier, ref _earlierAt);
            if (!field.Lerp || field.Kind != FieldKind.Int || earlier == value) return value;

            double moved = Math.Round(((double)value - earlier) * _fraction, MidpointRounding.AwayFromZero);
            return earlier + moved >= field.Max ? field.Max : earlier + moved <= field.Min ? field.Min : field.Clamp(earlier + (long)moved);
        }

        /// <summary>Reads a fixed-point number, an angle or a float.</summary>
        public double Number(Field field)
        {
            bool paired = _at >= _blendFrom;
            double value = field.NumberOf(field.ReadSteps(_data, ref _at));
            if (!paired) return value;
            double earlier = field.NumberOf(field.ReadSteps(_earlier, ref _earlierAt));
            if (!field.Lerp || earlier == value) return value;
            if (field.Kind != FieldKind.Angle) return earlier + (value - earlier) * _fraction;
            return WithinHalfATurn(earlier + WithinHalfATurn(value - earlier) * _fraction);
        }

        /// <summary>Reads a string.</summary>
        public string Text(Field field)
        {
            if (_at >= _blendFrom) Packed.Skip(field, _earlier, ref _earlierAt, _earlier.Length);
            int length = Packed.ReadLength(field, _data, ref _at, _data.Length);
            _at += length;
            return Utf8.Decode(_data, _at - length, length);
        }

        /// <summary>Reads a struct.</summary>
        public T Struct<T>(Field field) where T : struct, IPacked
        {
            T value = default;
            value.Read(this, field);
            return value;
        }

        /// <summary>Reads a list into a new array.</summary>
        public T[] List<T>(Field field, Func<PackedReader, Field, T> readElement)
        {
            int start = _at, earlierStart = _earlierAt;
            int length = Packed.ReadLength(field, _data, ref _at, _data.Length);
            // Elements have no identity, so those of a list that grew or shrank cannot be paired.
            if (start >= _blendFrom && Packed.ReadLength(field, _earlier, ref _earlierAt, _earlier.Length) != length)
            {
                (_blendFrom, _earlierAt) = (start, earlierStart);
                Packed.Skip(field, _data, ref _blendFrom, _data.Length);
                Packed.Skip(field, _earlier, ref _earlierAt, _earlier.Length);
            }
            T[] elements = length == 0 ? Array.Empty<T>() : new T[length];
            for (int i = 0; i < length; i++) elements[i] = readElement(this, field.Parts[0]);
            return elements;
        }

        /// <summary>This thread's reader, at the start of a valid value.</summary>
        internal static PackedReader At(byte[] data, int offset)
        {
            PackedReader reader = t_reader ??= new PackedReader();
            (reader._data, reader._at, reader._blendFrom) = (data, offset, int.MaxValue);
            return reader;
        }

        /// <summary>A fraction of 0 gives the earlier value's numbers, and 1 the later's.</summary>
        internal PackedReader BlendedFrom(byte[] earlier, int offset, double fraction)
        {
            (_earlier, _earlierAt, _fraction, _blendFrom) = (earlier, offset, fraction, 0);
            return this;
        }

        private static double WithinHalfATurn(double angle) => Math.Abs(angle) <= Math.PI ? angle : Math.IEEERemainder(angle, 2 * Math.PI);
    }
}
