using System;
using System.Collections.Generic;
using System.Linq;
using Rally.Typed;
using Rally.Wire;

namespace Rally.Tests
{
    /// <summary>A value of any type, in the form of the vectors' JSON. It uses the reader and writer as generated code does.</summary>
    internal struct AnyValue : IPacked
    {
        public object? Json;

        public AnyValue(object? json) => Json = json;

        public void Read(PackedReader reader, Typed.Field type) => Json = ReadAny(reader, type);

        public void Write(PackedWriter writer, Typed.Field type) => WriteAny(writer, type, Json);

        private static object? ReadAny(PackedReader reader, Typed.Field field) => field.Kind switch
        {
            FieldKind.Struct => field.Parts.ToDictionary(part => part.Name, part => ReadAny(reader, part)),
            FieldKind.List => reader.List(field, ReadAny).ToList(),
            FieldKind.String => reader.Text(field),
            FieldKind.Bool => reader.Bool(field),
            FieldKind.Enum => field.Names[reader.Integer(field)],
            FieldKind.Uint64 => Big((ulong)reader.Integer(field)),
            FieldKind.Int when field.Max >= 1L << 53 || field.Min <= -1L << 53 => Big(reader.Integer(field)),
            FieldKind.Int => (double)reader.Integer(field),
            _ => reader.Number(field),
        };

        private static Dictionary<string, object?> Big(object number) => new Dictionary<string, object?> { ["$big"] = number.ToString() };

        // A cast to decimal keeps only 15 digits.
        private static decimal Exactly(double whole) => Math.Abs(whole) < 9e18 ? (long)whole : (decimal)Math.Clamp(whole, -1e20, 1e20);

        private static void WriteAny(PackedWriter writer, Typed.Field field, object? value)
        {
            if (value is bool flag) value = flag ? 1.0 : 0.0;
            var map = value as Dictionary<string, object?>;
            switch (field.Kind)
            {
                case FieldKind.Struct:
                    foreach (Typed.Field part in field.Parts) WriteAny(writer, part, map?.GetValueOrDefault(part.Name));
                    break;
                case FieldKind.List: writer.List(field, (value as List<object?>)?.ToArray(), WriteAny); break;
                case FieldKind.String: writer.Text(field, value as string); break;
                case FieldKind.Bool: writer.Bool(field, value is >= 1.0); break;
                case FieldKind.Enum: writer.Integer(field, value is string name ? Array.IndexOf(field.Names, name) : 0); break;
                case FieldKind.Int or FieldKind.Uint64:
                    decimal whole = map != null ? decimal.Parse((string)map["$big"]!) : value is double given ? Exactly(given) : field.Clamp(0);
                    writer.Integer(field, field.Kind == FieldKind.Int ? (long)Math.Clamp(whole, long.MinValue, long.MaxValue) : (long)(ulong)Math.Clamp(whole, 0, ulong.MaxValue));
                    break;
                default: writer.Number(field, value as double? ?? field.NumberOf(field.Clamp(0))); break;
            }
        }
    }
}
