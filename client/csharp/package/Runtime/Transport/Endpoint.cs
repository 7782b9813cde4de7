using System;

namespace Rally.Transport
{
    /// <summary>The public addresses of a node or a load balancer. Either may be empty.</summary>
    internal sealed class Endpoint : IEquatable<Endpoint>
    {
        public static readonly Endpoint None = new Endpoint("", "");

        public Endpoint(string udp, string webSocket) => (Udp, WebSocket) = (udp, webSocket);

        public string Udp { get; }

        public string WebSocket { get; }

        public static Endpoint Of(Wire.Endpoint? endpoint) => endpoint == null ? None : new Endpoint(endpoint.Udp, endpoint.Ws);

        public static Endpoint Of(Wire.Route? route) => route == null ? None : new Endpoint(route.Udp, route.Ws);

        public bool Equals(Endpoint? other) => Udp == other?.Udp && WebSocket == other.WebSocket;

        public override bool Equals(object? other) => Equals(other as Endpoint);

        public override int GetHashCode() => HashCode.Combine(Udp, WebSocket);
    }

    /// <summary>An endpoint, and which of its addresses to use.</summary>
    internal sealed class Target
    {
        public static readonly Target None = new Target(Endpoint.None, TransportKind.Auto);

        public Target(Endpoint endpoint, TransportKind kind) => (Endpoint, Kind) = (endpoint, kind);

        public Endpoint Endpoint { get; }

        public TransportKind Kind { get; }

        /// <summary>It is empty if the endpoint has none of this kind.</summary>
        public string Address => Kind == TransportKind.WebSocket ? Endpoint.WebSocket : Endpoint.Udp;

        public bool IsSame(Target other) => Kind == other.Kind && Address == other.Address;
    }
}
