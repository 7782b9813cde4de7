using System;
using Rally.Games.Gems;

namespace Gems
{
    /// <summary>A copy of the game's move.go, for prediction. It uses integers, so that the two agree exactly.</summary>
    internal static class Movement
    {
        public const int Size = 8000;

        private const int Margin = 200, DashCooldown = 90;

        /// <summary>Runs one tick.</summary>
        public static void Move(ref Ship ship, in Stick stick, int speed)
        {
            (int x, int y) = (stick.X, stick.Y);
            // A diagonal is no faster.
            if (x * x + y * y > 120) (x, y) = (x * 7 / 10, y * 7 / 10);
            (ship.Cooldown, ship.Stun) = (Math.Max(ship.Cooldown - 1, 0), Math.Max(ship.Stun - 1, 0));
            if (ship.Stun > 0) x = y = 0;
            if (stick.Dash && ship.Cooldown == 0 && (x != 0 || y != 0)) (ship.Vx, ship.Vy, ship.Cooldown) = (x * speed * 4 / 10, y * speed * 4 / 10, DashCooldown);
            (ship.X, ship.Vx) = Bounce(ship.X, (ship.Vx * 9 + x * speed / 10) / 10);
            (ship.Y, ship.Vy) = Bounce(ship.Y, (ship.Vy * 9 + y * speed / 10) / 10);
        }

        /// <summary>Moves along one axis, and turns back at a wall.</summary>
        private static (int Position, int Velocity) Bounce(int position, int velocity)
        {
            int moved = position + velocity, inside = Math.Clamp(moved, Margin, Size - Margin);
            return (inside, moved == inside ? velocity : -velocity);
        }
    }
}
