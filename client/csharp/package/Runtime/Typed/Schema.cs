using System;
using System.Collections.Generic;
using System.Linq;
using Rally.Base;
using Rally.Wire;

namespace Rally.Typed
{
    /// <summary>What a game's bytes mean. Generated code holds the one that the app was built with, and the server sends its own.</summary>
    public sealed class Schema
    {
        private const int MaxSize = 16 << 10, MaxEntityTypes = 255;

        private Schema(byte[] encoded)
        {
            var described = new Wire.Schema();
            if (encoded.Length > MaxSize || !described.TryParse(encoded) || described.Entities.Count > MaxEntityTypes)
            {
                throw new FormatException("The schema is corrupt, or too large.");
            }
            Hash = Math.Max(Crc32C.Of(encoded), 1);
            Entities = EntityTypes = Compile(described.Entities);
            Commands = Compile(described.Commands);
            Events = Compile(described.Events);
            Input = described.Input == null ? null : Field.CompileType(described.Input, this, 0);
        }

        /// <summary>The types of entity.</summary>
        public IReadOnlyList<Field> Entities { get; }

        /// <summary>The types of command.</summary>
        public IReadOnlyList<Field> Commands { get; }

        /// <summary>The types of event.</summary>
        public IReadOnlyList<Field> Events { get; }

        /// <summary>The type of the input, if the game declares one.</summary>
        public Field? Input { get; }

        internal Field[] EntityTypes { get; }

        internal uint Hash { get; }

        /// <summary>Reads an encoded schema.</summary>
        /// <exception cref="FormatException">It is damaged, or breaks a rule of docs/typed-format.md.</exception>
        public static Schema Parse(byte[] encoded) => new Schema(encoded);

        internal static Schema? TryParse(byte[] encoded)
        {
            try
            {
                return Parse(encoded);
            }
            catch (FormatException)
            {
                return null;
            }
        }

        /// <summary>Gives null for an entity of the game's own bytes.</summary>
        internal Field? TypeOfEntity(byte[] data, int offset, int length) =>
            length > 0 && data[offset] > 0 && data[offset] <= EntityTypes.Length ? EntityTypes[data[offset] - 1] : null;

        private Field[] Compile(Repeated<Wire.Field> types) => Field.WithDistinctTags(types.All().Select((type, place) => Field.CompileType(type, this, place)));
    }
}
