using System;
using System.Text;

namespace Rally.Wire
{
    /// <summary>Reads protobuf's wire format. It never throws: once it has failed, it gives zeros.</summary>
    internal struct ProtoReader
    {
        // A stack overflow cannot be caught, and a schema's fields nest.
        private const int MaxDepth = 32;

        private readonly byte[] _data;
        private int _at, _end, _depth;

        public ProtoReader(ArraySegment<byte> data)
        {
            (_data, _at, _end, _depth) = (data.Array ?? Array.Empty<byte>(), data.Offset, data.Offset + data.Count, 0);
            Failed = false;
        }

        public bool Failed { get; private set; }

        public int Left => Failed ? 0 : _end - _at;

        public void Fail() => Failed = true;

        public void Fields(ProtoMessage message)
        {
            while (Left > 0)
            {
                ulong tag = Varint();
                if (tag < 8 || tag > uint.MaxValue) Fail();
                else message.ReadField(ref this, (uint)tag);
            }
        }

        public void Message(ProtoMessage message)
        {
            int outer = _end;
            _end = Enter();
            if (++_depth > MaxDepth) Fail();
            Fields(message);
            _end = outer;
            _depth--;
        }

        /// <summary>Reads a length, and returns where that many bytes end.</summary>
        public int Enter()
        {
            ulong length = Varint();
            if (length > (ulong)Left) Fail();
            return Failed ? _at : _at + (int)length;
        }

        /// <summary>Whether a packed field, which Enter began, goes on.</summary>
        public bool Within(int end)
        {
            if (_at > end) Fail();
            return !Failed && _at < end;
        }

        public ulong Varint()
        {
            ulong value = 0;
            for (int shift = 0; shift < 64 && !Failed && _at < _end; shift += 7)
            {
                byte next = _data[_at++];
                if (shift == 63 && next > 1) break;
                value |= (ulong)(next & 0x7F) << shift;
                if (next < 0x80) return value;
            }
            Fail();
            return 0;
        }

        public long ZigZag()
        {
            ulong value = Varint();
            return (long)(value >> 1) ^ -(long)(value & 1);
        }

        public uint Fixed32() => (uint)LittleEndian(4);

        public ulong Fixed64() => LittleEndian(8);

        public ulong LittleEndian(int size)
        {
            if (size > Left) Fail();
            ulong value = 0;
            for (int i = 0; i < size && !Failed; i++) value |= (ulong)_data[_at++] << (8 * i);
            return value;
        }

        public ArraySegment<byte> Take(ulong count)
        {
            if (count > (ulong)Left) Fail();
            var taken = new ArraySegment<byte>(_data, _at, Failed ? 0 : (int)count);
            _at += taken.Count;
            return taken;
        }

        public ArraySegment<byte> Bytes() => Take(Varint());

        public string String()
        {
            ArraySegment<byte> bytes = Bytes();
            return Encoding.UTF8.GetString(_data, bytes.Offset, bytes.Count);
        }

        public void Skip(uint tag)
        {
            switch (tag & 7)
            {
                case 0: Varint(); break;
                case 1: Fixed64(); break;
                case 2: Bytes(); break;
                case 5: Fixed32(); break;
                default: Fail(); break;
            }
        }
    }
}
