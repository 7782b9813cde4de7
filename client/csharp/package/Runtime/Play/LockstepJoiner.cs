using System;
using Rally.Base;
using Rally.Wire;

namespace Rally.Play
{
    /// <summary>Puts together lockstep frames and checkpoints that are longer than one message. After a failure, reset it.</summary>
    internal sealed class LockstepJoiner
    {
        // The most that is held of one whose last piece is still to come.
        private const int MaxJoined = 16 << 20;

        private readonly CheckpointChunk _chunk = new CheckpointChunk();
        private ByteBuffer? _frame, _checkpoint;
        private uint _nextChunk;

        public void Reset() => (_frame, _checkpoint, _nextChunk) = (null, null, 0);

        /// <summary>Takes any piece of a frame but the last.</summary>
        public bool AddFramePiece(ArraySegment<byte> piece)
        {
            (_frame ??= new ByteBuffer()).Add(piece);
            return _frame.Length <= MaxJoined;
        }

        /// <summary>Takes the last piece, which is most often the only one, and gives the encoded frame.</summary>
        public ArraySegment<byte> EndFrame(ArraySegment<byte> piece)
        {
            if (_frame is not { } whole) return piece;
            _frame = null;
            whole.Add(piece);
            return whole.Segment;
        }

        /// <summary>Gives a checkpoint once it has its last chunk.</summary>
        public bool AddChunk(ArraySegment<byte> payload, out Wire.LockstepCheckpoint? complete)
        {
            complete = null;
            if (!_chunk.TryParse(payload)) return false;
            if (_chunk.Index == 0) (_checkpoint, _nextChunk) = (new ByteBuffer(), 0);
            // The rest of a checkpoint whose start a resync skipped. Another follows.
            if (_checkpoint == null || _chunk.Index != _nextChunk) return true;

            _checkpoint.Add(_chunk.Data);
            if (++_nextChunk < _chunk.Count) return _checkpoint.Length <= MaxJoined;
            var checkpoint = new Wire.LockstepCheckpoint();
            if (checkpoint.TryParse(_checkpoint.Segment)) complete = checkpoint;
            _checkpoint = null;
            return complete != null;
        }
    }
}
