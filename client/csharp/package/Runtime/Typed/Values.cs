namespace Rally.Typed
{
    /// <summary>A struct of a game's types. <c>rally gen --lang cs</c> writes these, and the interfaces below say what each is for.</summary>
    public interface IPacked
    {
        /// <summary>Sets each field in turn.</summary>
        void Read(PackedReader reader, Field type);

        /// <summary>Gives each field in turn.</summary>
        void Write(PackedWriter writer, Field type);
    }

    /// <summary>A type of entity, for <see cref="Snapshot.All{T}"/> and <see cref="RallyClient.Smooth{T}"/>.</summary>
    public interface IEntity : IPacked
    {
        /// <summary>Its place in the schema that the app was built with.</summary>
        Field EntityType { get; }
    }

    /// <summary>The game's input, for <see cref="RallyClient.SetInput{T}"/>.</summary>
    public interface IInput : IPacked
    {
        /// <summary>Its place in the schema that the app was built with.</summary>
        Field InputType { get; }
    }

    /// <summary>A command, for <see cref="RallyClient.Send{T}"/>.</summary>
    public interface ICommand : IPacked
    {
        /// <summary>Its place in the schema that the app was built with.</summary>
        Field CommandType { get; }
    }

    /// <summary>A command that the game answers, for <see cref="RallyClient.RequestAsync{TReply}"/>.</summary>
    public interface IRequest<TReply> : ICommand where TReply : struct, IPacked
    {
    }

    /// <summary>An event, for <see cref="RallyClient.On{T}"/>.</summary>
    public interface IEvent : IPacked
    {
        /// <summary>Its place in the schema that the app was built with.</summary>
        Field EventType { get; }
    }
}
