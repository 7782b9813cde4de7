using System;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Globalization;
using System.IO;
using System.Threading;

namespace Rally.Driver
{
    /// <summary>The conformance driver of the C# client. docs/conformance.md has its line protocol.</summary>
    /// <remarks>As in a game, one thread makes every call, and polls each client once a frame.</remarks>
    internal static class Program
    {
        private const int FrameMilliseconds = 10;

        private static void Main()
        {
            CultureInfo.CurrentCulture = CultureInfo.InvariantCulture;
            var players = new Dictionary<string, Player>();
            using var output = new StreamWriter(Console.OpenStandardOutput());
            // Never disposed of, since the reader may still be in CompleteAdding when the loop below ends.
            var lines = new BlockingCollection<string>();
            new Thread(() =>
            {
                using var input = new StreamReader(Console.OpenStandardInput());
                while (input.ReadLine() is { } line) lines.Add(line);
                lines.CompleteAdding();
            }).Start();

            while (!lines.IsCompleted)
            {
                for (int wait = FrameMilliseconds; lines.TryTake(out string line, wait); wait = 0)
                {
                    string[] words = line.Split(' ');
                    string name = words[0];
                    if (!players.ContainsKey(name)) players[name] = new Player(said => output.WriteLine($"{name} {said}"));
                    players[name].Obey(words[1], words[2..]);
                }
                foreach (Player player in players.Values) player.Poll();
                output.Flush();
            }
        }
    }
}
