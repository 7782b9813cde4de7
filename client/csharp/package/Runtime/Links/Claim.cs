using System;
using System.Collections.Generic;
using System.Linq;
using Rally.Wire;

namespace Rally.Links
{
    /// <summary>A request for the seat on a link, and what has come on that link before the answer counts.</summary>
    internal sealed class Claim
    {
        private const int MaxEarly = 8, MaxSchemaPieces = 19;

        // By index.
        private byte[]?[] _pieces = Array.Empty<byte[]>();

        public Claim(Link link, Resume? request, long made) => (Link, Request, Made) = (link, request, made);

        public Link Link { get; }

        /// <summary>The resume as it was first sent, or null for a hello. Repeats may say more, since the old link can move the positions on.</summary>
        public Resume? Request { get; }

        public long Made { get; }

        public long RepeatAt { get; set; }

        /// <summary>Other links are being dialled for want of an answer.</summary>
        public bool IsOverdue { get; set; }

        /// <summary>The envelopes that overtook the answer. Dropped, they would read as loss.</summary>
        public List<byte[]> Early { get; } = new List<byte[]>();

        /// <summary>An answer that has come before all the pieces of its schema.</summary>
        public byte[]? WaitingAnswer { get; set; }

        /// <summary>It is null until all its pieces have come.</summary>
        public byte[]? EncodedSchema => _pieces.Length > 0 && !_pieces.Contains(null) ? _pieces.SelectMany(piece => piece!).ToArray() : null;

        public void Hold(ArraySegment<byte> packet)
        {
            if (Early.Count < MaxEarly) Early.Add(packet.AsSpan().ToArray());
        }

        /// <summary>Takes a piece of the schema, and if it was the last, returns the answer that was waiting for it.</summary>
        public byte[]? Collect(SchemaPiece? piece)
        {
            if (piece == null || piece.Index >= piece.Count || piece.Count > MaxSchemaPieces) return null;
            if (_pieces.Length != piece.Count) _pieces = new byte[piece.Count][];
            _pieces[piece.Index] = piece.Data.AsSpan().ToArray();
            if (_pieces.Contains(null)) return null;

            byte[]? answer = WaitingAnswer;
            WaitingAnswer = null;
            return answer;
        }
    }
}
