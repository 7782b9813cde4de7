using System;
using Rally.Base;
using Rally.Wire;

namespace Rally.Typed
{
    // A bool, number or enum has one exact form between a value and its bytes, called its steps: an integer or enum
    // itself, a count of a fixed-point number's or angle's steps, or the bits of a float or an unsigned number.
    public sealed partial class Field
    {
        /// <summary>Whether StepsOf and NumberOf apply.</summary>
        internal bool IsNumber => Kind is FieldKind.Fixed or FieldKind.Angle or FieldKind.Float;

        private bool HasRange => Kind is not (FieldKind.Uint64 or FieldKind.Angle or FieldKind.Float);

        internal long Clamp(long steps) => HasRange ? Math.Clamp(steps, Min, Max) : steps;

        /// <summary>The nearest steps to a number. What is not a number counts as zero, and as out of range.</summary>
        internal long StepsOf(double number, out bool inRange)
        {
            inRange = !double.IsNaN(number) && !(Kind == FieldKind.Angle && double.IsInfinity(number));
            if (!inRange) return Clamp(0);
            if (Kind == FieldKind.Angle) return Signed((ulong)(long)Rounded(Math.Abs(number) > 1 << 20 ? number % (2 * Math.PI) : number));

            double limit = Size == 4 ? float.MaxValue : double.MaxValue;
            double wanted = Kind == FieldKind.Fixed ? Rounded(number) : number;
            double clamped = Kind == FieldKind.Fixed ? Math.Clamp(wanted, Min, Max) : Math.Clamp(wanted, -limit, limit);
            inRange = clamped == wanted;
            if (Kind == FieldKind.Fixed) return (long)clamped;
            return Size == 4 ? (uint)BitConverter.SingleToInt32Bits((float)clamped) : BitConverter.DoubleToInt64Bits(clamped);
        }

        internal double NumberOf(long steps) =>
            Kind != FieldKind.Float ? steps / Scale : Size == 4 ? BitConverter.Int32BitsToSingle((int)steps) : BitConverter.Int64BitsToDouble(steps);

        /// <summary>Reads packed steps that are known to be there.</summary>
        internal long ReadSteps(byte[] data, ref int at)
        {
            ulong raw = data[at];
            for (int i = 1; i < Size; i++) raw |= (ulong)data[at + i] << (8 * i);
            at += Size;
            return Kind == FieldKind.Angle ? Signed(raw) : Kind is FieldKind.Uint64 or FieldKind.Float ? (long)raw : (long)raw + Min;
        }

        internal bool AreValid(long steps) => HasRange ? (ulong)(steps - Min) <= (ulong)(Max - Min) : Kind != FieldKind.Float || double.IsFinite(NumberOf(steps));

        /// <summary>Packs steps that are in range.</summary>
        internal void WriteSteps(ByteBuffer into, long steps) => into.AddLittleEndian((ulong)(HasRange ? steps - Min : steps), Size);

        internal ArgumentException OutOfRange() => new ArgumentException(Path + Kind switch
        {
            FieldKind.Fixed => FormattableString.Invariant($" must be from {NumberOf(Min)} to {NumberOf(Max)}"),
            FieldKind.Angle or FieldKind.Float => " must be a finite number",
            FieldKind.Enum => " must be one of " + string.Join(", ", Names),
            FieldKind.String => $" must be at most {Max} bytes of UTF-8",
            FieldKind.List => $" must have at most {Max} elements",
            _ => FormattableString.Invariant($" must be from {Min} to {Max}"),
        });

        private long Signed(ulong raw) => (long)(raw << (64 - 8 * Size)) >> (64 - 8 * Size);

        // Halves round up. The cast keeps a compiler from fusing the product with the sum.
        private double Rounded(double number) => Math.Floor((double)(number * Scale) + 0.5);
    }
}
