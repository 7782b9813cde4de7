// Paints the field, in the game's own units.
/** @import { Game } from "./game.js" */
/** @typedef {Game["entities"]} Entities */
/** @typedef {{ x: number, y: number }} Point */
import { dashCooldown, dashTicks, size } from "./move.js";
import { $ } from "./page.js";

const colors = ["#6cb8ff", "#ffb454", "#d48cff", "#a6e85b", "#ff8fc7", "#fff07a", "#8f9bff", "#f2f2f2"];
const burstMs = 700;
const turn = 2 * Math.PI;

const canvas = $("canvas", HTMLCanvasElement);
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
/** @type {(Game["events"]["Scored"] & { at: number })[]} */
let bursts = [];
/** @type {Map<number, number>} The way that each seat's ship last pointed. */
const headings = new Map();

/** @param {number} seat */
export const colorOf = (seat) => colors[seat % colors.length] ?? "";

/** @param {Game["events"]["Scored"]} scored */
export function burst(scored) {
  const at = performance.now();
  bursts = [...bursts.filter((other) => at - other.at < burstMs), { ...scored, at }];
}

/**
 * @param {{ ships: ReadonlyMap<number, Entities["Ship"]>, gems: ReadonlyMap<number, Point>, mines: ReadonlyMap<number, Point> }} world
 * @param {number} ownSeat
 * @param {number} now
 */
export function draw({ ships, gems, mines }, ownSeat, now) {
  const pixels = Math.round(canvas.clientWidth * devicePixelRatio);
  if (canvas.width !== pixels) canvas.width = canvas.height = pixels;
  pen.setTransform(pixels / size, 0, 0, pixels / size, 0, 0);
  pen.clearRect(0, 0, size, size);
  // Text stays readable on a phone.
  pen.font = `600 ${Math.max(190, (12 * size) / canvas.clientWidth)}px system-ui, sans-serif`;
  pen.textAlign = "center";
  pen.fillStyle = "#ffffff0a";
  for (let line = 800; line < size; line += 800) {
    pen.fillRect(line - 8, 0, 16, size);
    pen.fillRect(0, line - 8, size, 16);
  }
  for (const [id, gem] of gems) at(gem, () => drawGem(now / 300 + id));
  for (const mine of mines.values()) at(mine, () => drawMine(now / 500));
  for (const [seat, ship] of ships) at(ship, () => drawShip(ship, seat, seat === ownSeat, now));
  for (const one of bursts) at(one, () => drawBurst(one, Math.max(now - one.at, 0) / burstMs));
}

/**
 * @param {Point} point
 * @param {() => void} paint
 */
function at({ x, y }, paint) {
  pen.save();
  pen.translate(x, y);
  paint();
  pen.restore();
}

/**
 * @param {string} color
 * @param {number[]} corners An x and a y for each.
 */
function polygon(color, ...corners) {
  pen.beginPath();
  for (let i = 0; i < corners.length; i += 2) pen.lineTo(corners[i] ?? 0, corners[i + 1] ?? 0);
  pen.fillStyle = color;
  pen.fill();
}

/**
 * @param {string} color
 * @param {number} radius
 */
function glow(color, radius) {
  const light = pen.createRadialGradient(0, 0, 0, 0, 0, radius);
  light.addColorStop(0, `${color}66`);
  light.addColorStop(1, `${color}00`);
  pen.fillStyle = light;
  pen.fillRect(-radius, -radius, 2 * radius, 2 * radius);
}

/** @param {number} phase */
function drawGem(phase) {
  glow("#5ff2d0", 380 + 40 * Math.sin(phase));
  polygon("#5ff2d0", 0, -190, 135, 0, 0, 190, -135, 0);
  polygon("#d9fff6", 0, -190, 90 * Math.sin(phase), 0, 0, 190, -135, 0);
}

/** @param {number} spin */
function drawMine(spin) {
  glow("#ff4d6a", 440);
  const spikes = Array.from({ length: 16 }, (_, i) => {
    const [angle, radius] = [spin + (i * turn) / 16, i % 2 ? 130 : 230];
    return [radius * Math.cos(angle), radius * Math.sin(angle)];
  });
  polygon("#ff4d6a", ...spikes.flat());
  polygon("#3a0a18", -70, 0, 0, -70, 70, 0, 0, 70);
}

/**
 * @param {Entities["Ship"]} ship
 * @param {number} seat
 * @param {boolean} isOwn
 * @param {number} now
 */
function drawShip(ship, seat, isOwn, now) {
  const color = colorOf(seat);
  const speed = Math.hypot(ship.vx, ship.vy);
  if (speed > 5) headings.set(seat, Math.atan2(ship.vy, ship.vx));
  pen.globalAlpha = ship.away || ship.stun > 0 ? 0.45 : 1;
  pen.fillStyle = color;
  const half = pen.measureText(ship.name).width / 2 + 40;
  pen.fillText(
    ship.name,
    Math.min(Math.max(0, half - ship.x), size - ship.x - half),
    ship.y < 700 ? 580 : -400,
  );
  if (isOwn) {
    // The ring fills as the dash comes back.
    pen.beginPath();
    pen.arc(0, 0, 310, -turn / 4, turn * (0.75 - ship.cooldown / dashCooldown));
    Object.assign(pen, { strokeStyle: color, lineWidth: ship.cooldown > 0 ? 14 : 28 }).stroke();
  }
  glow(color, ship.cooldown > dashCooldown - dashTicks ? 800 : 400);
  pen.rotate(ship.stun > 0 ? now / 60 : (headings.get(seat) ?? -turn / 4));
  polygon("#ffffff88", -110, -70, -110 - 5 * speed, 0, -110, 70);
  polygon(color, 240, 0, -170, 170, -90, 0, -170, -170);
}

/**
 * @param {Game["events"]["Scored"]} scored
 * @param {number} age From 0, and over at 1.
 */
function drawBurst({ seat, points }, age) {
  pen.globalAlpha = Math.max(1 - age, 0);
  pen.fillStyle = points > 0 ? colorOf(seat) : "#ff4d6a";
  for (let angle = 0; angle < turn; angle += turn / 10) {
    const far = 200 + 600 * Math.sqrt(age);
    pen.fillRect(far * Math.cos(angle) - 25, far * Math.sin(angle) - 25, 50, 50);
  }
  pen.scale(1.6, 1.6);
  if (points !== 0) pen.fillText(points > 0 ? `+${points}` : `${points}`, 0, -300 - 250 * age);
}
