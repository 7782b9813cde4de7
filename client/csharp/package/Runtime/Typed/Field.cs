using System;
using System.Collections.Generic;
using System.Linq;
using System.Text;
using Rally.Base;
using Rally.Wire;

namespace Rally.Typed
{
    /// <summary>A type of a <see cref="Typed.Schema"/>, a field of a struct, or the element of a list. It never changes.</summary>
    public sealed partial class Field
    {
        private const int MaxDepth = 8;
        // This bounds a string, a list, and the values in a type's zero value, which a reader builds from no bytes at all.
        private const long MaxLength = 64 << 10;
        // A fixed-point number's steps must be exact in a double.
        private const long MaxSteps = 1L << 48;

        // These are as on the wire, and Min and Max are filled in for a bool and an enum too.
        internal readonly FieldKind Kind;
        internal readonly int Size;
        internal readonly long Min, Max;
        internal readonly double Scale;
        internal readonly string[] Names;
        internal readonly Field[] Parts = Array.Empty<Field>();

        /// <summary>It is blended, by its own tag or that of a field around it.</summary>
        internal readonly bool Lerp;

        /// <summary>It names the field in errors, such as Ship.guns[].heat.</summary>
        internal readonly string Path;

        internal readonly ushort Tag;
        internal readonly ushort[] NameTags = Array.Empty<ushort>();

        private readonly long _values = 1;

        private Field(Wire.Field described, Schema schema, string path, bool lerp, int depth)
        {
            (Schema, Name, Path, Tag, Lerp) = (schema, described.Name, path, TagOf(described.Name), lerp || described.Lerp);
            (Kind, Size, Min, Max, Scale, Names) = (described.Kind, (int)described.Size, described.Min, described.Max, described.Scale, described.Names.ToArray());
            Require(depth <= MaxDepth && (described.TypeName == "" || IsName(described.TypeName)));

            switch (Kind)
            {
                case FieldKind.Struct:
                    // A nested struct with no fields would take no bytes, so a list of them could be as long as it liked.
                    Require(described.Fields.All().All(part => IsName(part.Name)) && (depth == 0 || described.Fields.Count > 0));
                    Parts = WithDistinctTags(described.Fields.All().Select(part => new Field(part, schema, $"{path}.{part.Name}", Lerp, depth + 1)));
                    _values += Parts.Sum(part => part._values);
                    break;
                case FieldKind.List:
                    Require(described.Fields.Count == 1 && Max >= 1 && Max <= MaxLength && (Min == 0 || Min == Max));
                    Parts = new[] { new Field(described.Fields[0], schema, path + "[]", Lerp, depth + 1) };
                    _values += Min * Parts[0]._values;
                    break;
                case FieldKind.Enum:
                    (Min, Max, NameTags) = (0, Names.Length - 1, Names.Select(TagOf).ToArray());
                    Require(Size == 1 && Names.Length is >= 1 and <= 256 && Names.All(IsName) && NameTags.Distinct().Count() == Names.Length);
                    break;
                case FieldKind.Bool:
                    (Min, Max) = (0, 1);
                    Require(Size == 1);
                    break;
                case FieldKind.Angle:
                    Require(Size is 1 or 2);
                    Scale = (1 << (8 * Size)) / (2 * Math.PI);
                    break;
                default:
                    Require(IsValidScalar());
                    break;
            }
            Require(_values <= MaxLength);
        }

        /// <summary>Its name in the schema. An element has none.</summary>
        public string Name { get; }

        internal Schema Schema { get; }

        /// <summary>A type's place in its list.</summary>
        internal int Place { get; private set; }

        /// <summary>The type that a request is answered with.</summary>
        internal Field? Reply { get; private set; }

        /// <summary>A struct's fields, in the order of their bytes.</summary>
        public Field this[int index] => Parts[index];

        internal static Field CompileType(Wire.Field described, Schema schema, int place)
        {
            var type = new Field(described, schema, described.Name, lerp: false, depth: 0) { Place = place };
            type.Require(IsName(type.Name) && type.Kind == FieldKind.Struct && described.Reply?.Reply == null);
            if (described.Reply != null) type.Reply = CompileType(described.Reply, schema, 0);
            return type;
        }

        internal static Field[] WithDistinctTags(IEnumerable<Field> fields)
        {
            Field[] all = fields.ToArray();
            var tags = new HashSet<ushort>();
            foreach (Field field in all) field.Require(tags.Add(field.Tag));
            return all;
        }

        /// <summary>Finds the place among some of the field that has another's name, or gives -1.</summary>
        internal static int IndexOfNamesake(Field[] fields, Field other)
        {
            int index = fields.Length - 1;
            while (index >= 0 && (fields[index].Tag != other.Tag || fields[index].Name != other.Name)) index--;
            return index;
        }

        private static ushort TagOf(string name) => (ushort)Crc32C.Of(Encoding.UTF8.GetBytes(name));

        private static bool IsName(string name) =>
            name.Length is >= 1 and <= 64 && IsLetter(name[0]) && name.All(next => IsLetter(next) || next is '_' or >= '0' and <= '9');

        private static bool IsLetter(char letter) => letter is >= 'a' and <= 'z' or >= 'A' and <= 'Z';

        private bool IsValidScalar() => Kind switch
        {
            FieldKind.Int => FitsRange(),
            FieldKind.Fixed => FitsRange() && Min >= -MaxSteps && Max <= MaxSteps && Scale > 1e-12 && Scale < 1e12,
            FieldKind.Uint64 => Size == 8,
            FieldKind.Float => Size is 4 or 8,
            FieldKind.String => Max >= 1 && Max <= MaxLength,
            _ => false,
        };

        private bool FitsRange() =>
            Min <= Max && Size == (ulong)(Max - Min) switch { <= 0xFF => 1, <= 0xFFFF => 2, <= 0xFFFFFF => 3, <= 0xFFFFFFFF => 4, _ => 8 };

        private void Require(bool valid)
        {
            if (!valid) throw new FormatException($"The schema's {Path} breaks a rule of the typed format.");
        }
    }
}
