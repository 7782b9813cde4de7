// A copy of move.go, with which the page predicts its own ship. Change the two together.
/** @import { Game } from "./game.js" */

export const size = 8000;
export const dashCooldown = 90;
export const dashTicks = 14;
const margin = 200;

/**
 * Runs one tick, and changes the ship that it is given.
 * @param {Game["entities"]["Ship"]} ship
 * @param {Game["input"]} stick
 * @param {number} speed
 */
export function move(ship, stick, speed) {
  let { x, y } = stick;
  if (x * x + y * y > 120) [x, y] = [tenth(x * 7), tenth(y * 7)];
  ship.cooldown = Math.max(ship.cooldown - 1, 0);
  ship.stun = Math.max(ship.stun - 1, 0);
  if (ship.stun > 0) [x, y] = [0, 0];
  if (stick.dash && ship.cooldown === 0 && (x !== 0 || y !== 0)) {
    [ship.vx, ship.vy, ship.cooldown] = [tenth(x * speed * 4), tenth(y * speed * 4), dashCooldown];
  }
  [ship.x, ship.vx] = bounce(ship.x, tenth(ship.vx * 9 + tenth(x * speed)));
  [ship.y, ship.vy] = bounce(ship.y, tenth(ship.vy * 9 + tenth(y * speed)));
  return ship;
}

/**
 * Divides as Go's integers do.
 * @param {number} value
 */
const tenth = (value) => (value / 10) | 0;

/**
 * @param {number} from
 * @param {number} velocity
 * @returns {[number, number]}
 */
function bounce(from, velocity) {
  const position = from + velocity;
  if (position >= margin && position <= size - margin) return [position, velocity];
  return [Math.min(Math.max(position, margin), size - margin), -velocity];
}
