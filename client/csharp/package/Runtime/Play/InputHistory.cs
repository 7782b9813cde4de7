using System;
using Rally.Base;
using Rally.Reliable;
using Rally.Snapshots;
using Rally.Wire;

namespace Rally.Play
{
    /// <summary>The inputs of recent ticks, to repeat, time and replay.</summary>
    internal sealed class InputHistory
    {
        /// <summary>The most ticks that a prediction runs ahead of its snapshot.</summary>
        public const int MaxReplay = 120;

        private const int Kept = 128;

        // Every tick from _first to _last is at its remainder. There are none if _last is 0.
        private readonly (int Length, long Origin, byte ViewLag)[] _inputs = new (int, long, byte)[Kept];
        private readonly byte[] _data = new byte[Kept * Limits.MaxInput];
        private readonly byte[] _viewLags = new byte[InputStream.MaxPerPacket];
        private readonly Inputs _wire = new Inputs();
        private ulong _first, _last;

        public void Clear() => _first = _last = 0;

        /// <summary>The clock's origin when a tick's input was made.</summary>
        public long? OriginOf(ulong tick) => Has(tick) ? _inputs[tick % Kept].Origin : (long?)null;

        /// <summary>A tick that does not follow the last starts the history afresh.</summary>
        public void Add(ulong tick, ReadOnlySpan<byte> data, long origin, byte viewLag)
        {
            if (_last == 0 || tick != _last + 1) _first = tick;
            else if (tick - _first == Kept) _first++;
            _last = tick;
            _inputs[tick % Kept] = (data.Length, origin, viewLag);
            data.CopyTo(DataOf(tick).AsSpan());
        }

        /// <summary>Up to some inputs in wire form, valid until the next call. If compact, one that equals the next newer is left out.</summary>
        public Inputs Newest(int count, uint round, bool compact)
        {
            count = (int)Math.Min((ulong)count, _last - _first + 1);
            _wire.ClearFields();
            (_wire.Tick, _wire.Round, _wire.ViewLags) = (_last, round, new ArraySegment<byte>(_viewLags, 0, count));
            for (int age = 0; age < count; age++)
            {
                ulong tick = _last - (ulong)age;
                _viewLags[age] = _inputs[tick % Kept].ViewLag;
                if (compact && age > 0 && DataOf(tick).AsSpan().SequenceEqual(DataOf(tick + 1).AsSpan())) _wire.Same |= 1U << age;
                else _wire.Data.Add(DataOf(tick));
            }
            return _wire;
        }

        /// <summary>Copies the inputs for the ticks after one, oldest first, as rows. A tick for which none was made has an empty one.</summary>
        public void CopyAfter(ulong tick, EntityTable into)
        {
            into.Clear();
            for (; tick < _last && into.Count < MaxReplay; tick++)
            {
                int offset = into.Bytes.Length;
                if (Has(tick + 1)) into.Bytes.Add(DataOf(tick + 1));
                into.Add((uint)into.Count, offset);
            }
        }

        private bool Has(ulong tick) => tick != 0 && tick >= _first && tick <= _last;

        private ArraySegment<byte> DataOf(ulong tick) => new ArraySegment<byte>(_data, (int)(tick % Kept) * Limits.MaxInput, _inputs[tick % Kept].Length);
    }
}
