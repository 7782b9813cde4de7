using System;
using System.Linq;
using Rally;
using Rally.Games.Gems;

namespace Gems
{
    /// <summary>Draws the field in characters, and steers by the arrow keys.</summary>
    internal sealed class Terminal : IPlayer
    {
        private const int Columns = 60, Rows = 20;

        private Stick _stick;
        private int _dashFrames;
        private string _news = "";

        public Terminal() => Console.Clear();

        public bool HasQuit { get; private set; }

        public void Scored(int points) => _news = $"{points:+0;-0}";

        public void Show(RallyClient client, Board board, Ship own)
        {
            char[][] field = Enumerable.Range(0, Rows).Select(_ => new string(' ', Columns).ToCharArray()).ToArray();
            void Put(int x, int y, char mark) => field[y * (Rows - 1) / Movement.Size][x * (Columns - 1) / Movement.Size] = mark;

            // The rest of the world is drawn a little in the past, and the player's own ship a little in the future.
            foreach (var (_, gem) in client.Smooth<Gem>()) Put(gem.X, gem.Y, '*');
            foreach (var (_, mine) in client.Smooth<Mine>()) Put(mine.X, mine.Y, 'x');
            foreach (var (seat, ship) in client.Smooth<Ship>())
            {
                if (seat != client.Info.Seat) Put(ship.X, ship.Y, (char)('1' + seat));
            }
            Put(own.X, own.Y, '@');

            string link = client.Status.State == ClientState.Connected ? $"{client.Quality.RoundTrip.TotalMilliseconds:0} ms" : "reconnecting";
            string heading = $"Score {own.Score} {_news}   {board.SecondsLeft} s left   {link}".PadRight(Columns);
            Console.SetCursorPosition(0, 0);
            Console.Write($"{heading}\n{string.Concat(field.Select(row => $"|{new string(row)}|\n"))}Arrows steer, S stops, space dashes, Q quits.\n");
        }

        // A terminal does not tell when a key is let go, so a direction lasts until the next.
        public Stick Steer(RallyClient client, Ship own)
        {
            while (Console.KeyAvailable)
            {
                switch (Console.ReadKey(intercept: true).Key)
                {
                    case ConsoleKey.LeftArrow: (_stick.X, _stick.Y) = (-10, 0); break;
                    case ConsoleKey.RightArrow: (_stick.X, _stick.Y) = (10, 0); break;
                    case ConsoleKey.UpArrow: (_stick.X, _stick.Y) = (0, -10); break;
                    case ConsoleKey.DownArrow: (_stick.X, _stick.Y) = (0, 10); break;
                    case ConsoleKey.S: (_stick.X, _stick.Y) = (0, 0); break;
                    case ConsoleKey.Spacebar: _dashFrames = 4; break;
                    case ConsoleKey.Q: HasQuit = true; break;
                }
            }
            // An input that lasts for one frame may fall between two ticks.
            _stick.Dash = _dashFrames-- > 0;
            return _stick;
        }
    }
}
