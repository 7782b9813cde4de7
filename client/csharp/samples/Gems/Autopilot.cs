using System;
using System.Linq;
using Rally;
using Rally.Games.Gems;

namespace Gems
{
    /// <summary>Plays where there is no keyboard. It heads for the nearest gem, and leaves once it has won three points.</summary>
    internal sealed class Autopilot : IPlayer
    {
        private int _won;
        private string _shown = "";

        public bool HasQuit => _won >= 3;

        public void Scored(int points) => _won += Math.Max(points, 0);

        public void Show(RallyClient client, Board board, Ship own)
        {
            string line = $"{_won} won, among {string.Join(", ", client.Smooth<Ship>().Select(ship => ship.Value.Name))}";
            if (line != _shown) Console.WriteLine(_shown = line);
        }

        public Stick Steer(RallyClient client, Ship own)
        {
            (int x, int y) = client.Smooth<Gem>().Select(gem => (X: gem.Value.X - own.X, Y: gem.Value.Y - own.Y))
                .OrderBy(to => to.X * to.X + to.Y * to.Y).FirstOrDefault();
            int far = Math.Max(Math.Max(Math.Abs(x), Math.Abs(y)), 1);
            return new Stick { X = 10 * x / far, Y = 10 * y / far, Dash = far > Movement.Size / 8 };
        }
    }
}
