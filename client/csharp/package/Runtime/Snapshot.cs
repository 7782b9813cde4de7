using System;
using Rally.Snapshots;
using Rally.Typed;

namespace Rally
{
    /// <summary>All that a client may see at one tick: entities, by rising id.</summary>
    /// <remarks>It is valid until the next <see cref="RallyClient.Poll"/>, which may reuse it. <see cref="Clone"/> gives one to keep.</remarks>
    public sealed class Snapshot
    {
        private static readonly EntityTable NoEntities = new EntityTable();

        private readonly EntityTable _entities = new EntityTable(), _typed = new EntityTable();
        // That of the link that brought it, and the app's, for which _typed has been made.
        private Schema? _schema, _typedFor;

        internal Snapshot()
        {
        }

        /// <summary>It rises when the match moves to another node, which may take <see cref="Tick"/> back a little.</summary>
        public ulong Epoch { get; private set; }

        /// <summary>The tick that it shows.</summary>
        public ulong Tick { get; private set; }

        /// <summary>When it arrived, on the client's clock.</summary>
        public TimeSpan Received { get; private set; }

        /// <summary>The number of entities.</summary>
        public int Count => _entities.Count;

        /// <summary>The id of the entity at an index below <see cref="Count"/>.</summary>
        public uint IdAt(int index) => _entities[Checked(index)].Id;

        /// <summary>The bytes of the entity at an index below <see cref="Count"/>.</summary>
        public ReadOnlySpan<byte> DataAt(int index) => _entities.Data(Checked(index));

        /// <summary>Finds an entity's bytes by its id.</summary>
        public bool TryGetData(uint id, out ReadOnlySpan<byte> data)
        {
            int index = _entities.IndexOf(id);
            data = index < 0 ? default : DataAt(index);
            return index >= 0;
        }

        /// <summary>Finds an entity of a type by its id.</summary>
        public bool TryGet<T>(uint id, out T entity) where T : struct, IEntity
        {
            Field type = default(T).EntityType;
            EntityTable table = Typed(type.Schema);
            int index = table.IndexOf(id);
            bool found = index >= 0 && table.Bytes.Array[table[index].Offset] == type.Place + 1;
            entity = found ? PackedReader.At(table.Bytes.Array, table[index].Offset + 1).Struct<T>(type) : default;
            return found;
        }

        /// <summary>The entities of a type: <c>foreach (var (id, ship) in snapshot.All&lt;Ship&gt;())</c>.</summary>
        public Entities<T> All<T>() where T : struct, IEntity => new Entities<T>(null, this, 1);

        /// <summary>The entities of a type that were added, changed or removed since an earlier snapshot, which may be null.</summary>
        public EntityChanges<T> Since<T>(Snapshot? earlier) where T : struct, IEntity => new EntityChanges<T>(earlier, this);

        /// <summary>Makes a copy that stays valid.</summary>
        public Snapshot Clone()
        {
            var copy = new Snapshot();
            copy.Fill(Epoch, Tick, Received, _entities, _schema);
            return copy;
        }

        internal static EntityTable TypedOrEmpty(Snapshot? snapshot, Schema own) => snapshot?.Typed(own) ?? NoEntities;

        internal void Fill(ulong epoch, ulong tick, TimeSpan received, EntityTable entities, Schema? schema)
        {
            (Epoch, Tick, Received, _schema, _typedFor) = (epoch, tick, received, schema, null);
            _entities.CopyFrom(entities);
        }

        /// <summary>The valid entities of the app's types, in its own layout.</summary>
        private EntityTable Typed(Schema own)
        {
            if (_typedFor != own) Translator.Entities(_entities, _schema ?? own, own, _typed);
            _typedFor = own;
            return _typed;
        }

        private int Checked(int index) => index >= 0 && index < Count ? index : throw new ArgumentOutOfRangeException(nameof(index));
    }
}
