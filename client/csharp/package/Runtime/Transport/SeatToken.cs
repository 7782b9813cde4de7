using System;
using System.Collections.Generic;
using System.Linq;

namespace Rally.Transport
{
    /// <summary>A parsed seat token. It is a secret.</summary>
    internal sealed class SeatToken
    {
        public const int MaxEndpoints = 8;

        private const string Prefix = "rally1.";
        private const int MaxLength = 8 << 10, MaxSealed = 512, SecretSize = 32;

        private SeatToken(string text, Wire.Token token)
        {
            (Text, Secret, Sealed) = (text, token.Secret.ToArray(), token.Sealed.ToArray());
            Endpoints = token.Endpoints.All().Select(Endpoint.Of).ToList();
        }

        public string Text { get; }

        public byte[] Secret { get; }

        public byte[] Sealed { get; }

        /// <summary>Best first.</summary>
        public IReadOnlyList<Endpoint> Endpoints { get; }

        /// <summary>Ignores white space and a byte order mark around the text. It gives null for what is no token.</summary>
        public static SeatToken? Parse(string text)
        {
            text = text.Trim('\uFEFF').Trim();
            if (!text.StartsWith(Prefix, StringComparison.Ordinal) || text.Length > Prefix.Length + MaxLength) return null;
            string body = text[Prefix.Length..].Replace("\r", "").Replace("\n", "");
            if (body.Any(letter => letter is '+' or '/' or '=' or ' ' or '\t')) return null;

            var token = new Wire.Token();
            try
            {
                if (!token.TryParse(Convert.FromBase64String(body.Replace('-', '+').Replace('_', '/').PadRight((body.Length + 3) / 4 * 4, '=')))) return null;
            }
            catch (FormatException)
            {
                return null;
            }
            bool valid = token.Secret.Count == SecretSize && token.Sealed.Count is > 0 and <= MaxSealed && token.Endpoints.Count <= MaxEndpoints;
            return valid ? new SeatToken(Prefix + body, token) : null;
        }
    }
}
