using System;
using System.Collections.Generic;
using System.Linq;
using Rally.Transport;
using static Rally.Base.Durations;

namespace Rally.Links
{
    /// <summary>The options of a client's links, checked and copied.</summary>
    internal sealed class LinkSettings
    {
        /// <summary>How often hello and resume are repeated.</summary>
        public const long ClaimInterval = 250 * Millisecond;

        public readonly TransportKind Only;
        public readonly List<Endpoint> Relays;
        public readonly long Silence, WebSocketAfter, RetryUdpAfter, FreshPathAfter, MaxBackoff;
        public readonly long? GiveUpAfter;
        public readonly int? MaxAttempts;

        public LinkSettings(ClientOptions options)
        {
            Only = options.Transport is >= TransportKind.Auto and <= TransportKind.WebSocket ? options.Transport : throw Bad(nameof(options.Transport), "Auto, Udp or WebSocket");
            Relays = options.Relays.Select(RelayAt).ToList();
            Silence = Checked(options.Silence, nameof(options.Silence));
            WebSocketAfter = Checked(options.WebSocketAfter, nameof(options.WebSocketAfter));
            RetryUdpAfter = Checked(options.RetryUdpAfter, nameof(options.RetryUdpAfter));
            FreshPathAfter = Checked(options.FreshPathAfter, nameof(options.FreshPathAfter));
            MaxBackoff = Checked(options.MaxBackoff, nameof(options.MaxBackoff));
            if (options.GiveUpAfter is { } patience) GiveUpAfter = Checked(patience, nameof(options.GiveUpAfter));
            MaxAttempts = options.MaxAttempts is null or > 0 ? options.MaxAttempts : throw Bad(nameof(options.MaxAttempts), "above 0, or null");
        }

        private static Endpoint RelayAt(string url)
        {
            if (!Uri.TryCreate(url?.Trim(), UriKind.Absolute, out Uri? parsed) || parsed.Scheme is not ("http" or "https" or "ws" or "wss"))
            {
                throw Bad(nameof(ClientOptions.Relays), "http, https, ws or wss URLs");
            }
            string scheme = parsed.Scheme is "https" or "wss" ? "wss" : "ws";
            return new Endpoint("", $"{scheme}://{parsed.Authority}{parsed.PathAndQuery}{(parsed.Query == "" ? '?' : '&')}relay");
        }

        private static long Checked(TimeSpan span, string name) =>
            span >= TimeSpan.FromMilliseconds(1) && span <= TimeSpan.FromDays(365) ? FromSpan(span) : throw Bad(name, "from 1 ms to a year");

        private static ArgumentException Bad(string name, string rule) => new ArgumentException($"ClientOptions.{name} must be {rule}.");
    }
}
