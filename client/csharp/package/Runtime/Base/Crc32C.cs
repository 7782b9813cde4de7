using System;

namespace Rally.Base
{
    internal static class Crc32C
    {
        private static readonly uint[] Table = MakeTable();

        /// <summary>Continues the checksum <paramref name="before"/>.</summary>
        public static uint Of(ReadOnlySpan<byte> data, uint before = 0)
        {
            uint[] table = Table;
            Span<byte> bytes = data.Indexable();
            uint crc = ~before;
            for (int i = 0; i < bytes.Length; i++) crc = table[(byte)crc ^ bytes[i]] ^ (crc >> 8);
            return ~crc;
        }

        private static uint[] MakeTable()
        {
            const uint castagnoli = 0x82F63B78;
            var table = new uint[256];
            for (uint i = 0; i < table.Length; i++)
            {
                table[i] = i;
                for (int bit = 0; bit < 8; bit++) table[i] = (table[i] >> 1) ^ ((table[i] & 1) * castagnoli);
            }
            return table;
        }
    }
}
