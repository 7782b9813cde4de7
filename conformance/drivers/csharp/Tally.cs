using System;
using System.Buffers.Binary;

namespace Rally.Driver
{
    /// <summary>The copy of the lockstep game. Its state is its save.</summary>
    internal sealed class Tally : ILockstepGame
    {
        private readonly Action<string> _say;
        private byte[] _save = Array.Empty<byte>();

        public Tally(Action<string> say) => _say = say;

        private uint Sum => BinaryPrimitives.ReadUInt32BigEndian(_save);

        public void Mix(int number) => BinaryPrimitives.WriteUInt32BigEndian(_save, unchecked(Sum * 31 + (uint)number));

        public void Load(LockstepCheckpoint checkpoint)
        {
            _save = checkpoint.Save.ToArray();
            _say($"checkpoint {checkpoint.Tick} {Sum}");
        }

        public void Step(LockstepTick tick)
        {
            foreach (LockstepPlayer player in tick.Players) Mix(player.Seat);
            foreach (LockstepCommand command in tick.Commands)
            {
                Mix(command.Seat);
                // Mono 6.8 cannot index a ReadOnlySpan.
                foreach (byte value in command.Payload.ToArray()) Mix(value);
            }
            Mix(tick.Random.Next(1000));
            _say($"frame {tick.Number} {Sum}");
        }

        public ReadOnlySpan<byte> Save() => _save;
    }
}
