// How each thing in the arena looks. Everything is drawn in the game's own units.
import { isDashing, type Maze, type Point, radius, tile } from "./movement.js";
import type { Bullet, Fighter } from "./world.js";

type Context = CanvasRenderingContext2D;

const colors = ["#4fd8ff", "#ff647c", "#f5d565", "#b69cff", "#52e3a0", "#ffa057", "#ff8ad8", "#c4e86b"];
const turn = 2 * Math.PI;
/** In CSS pixels. */
const smallestName = 12;

export function colorOf(seat: number): string {
  return colors[seat % colors.length] ?? "#ffffff";
}

export function line(context: Context, from: Point, to: Point, width: number, color: string): void {
  context.beginPath();
  context.moveTo(from.x, from.y);
  context.lineTo(to.x, to.y);
  context.lineWidth = width;
  context.strokeStyle = color;
  context.stroke();
}

/** Draws a share of a circle, clockwise from the top. */
export function ring(
  context: Context,
  at: Point,
  size: number,
  width: number,
  color: string,
  share = 1,
): void {
  context.beginPath();
  context.arc(at.x, at.y, size, -turn / 4, turn * (share - 1 / 4));
  context.lineWidth = width;
  context.strokeStyle = color;
  context.stroke();
}

export function glow(context: Context, at: Point, size: number, color: string): void {
  const gradient = context.createRadialGradient(at.x, at.y, 0, at.x, at.y, size);
  gradient.addColorStop(0, `${color}66`);
  gradient.addColorStop(1, `${color}00`);
  context.fillStyle = gradient;
  context.fillRect(at.x - size, at.y - size, 2 * size, 2 * size);
}

export function ahead(from: Point, angle: number, distance: number): Point {
  return { x: from.x + Math.cos(angle) * distance, y: from.y + Math.sin(angle) * distance };
}

export function paintMaze(context: Context, maze: Maze): void {
  const [floor, edges] = [new Path2D(), new Path2D()];
  const edge = (x: number, y: number, dx: number, dy: number) => {
    edges.moveTo(x * tile, y * tile);
    edges.lineTo((x + dx) * tile, (y + dy) * tile);
  };
  for (let y = 0; y < maze.height; y++) {
    for (let x = 0; x < maze.width; x++) {
      const wall = maze.isWall(x, y);
      if (!wall) floor.rect(x * tile, y * tile, tile, tile);
      if (wall !== maze.isWall(x + 1, y)) edge(x + 1, y, 0, 1);
      if (wall !== maze.isWall(x, y + 1)) edge(x, y + 1, 1, 0);
    }
  }
  const [width, height] = [maze.width * tile, maze.height * tile];
  const across = (from: string, to: string) => {
    const gradient = context.createLinearGradient(0, 0, width, height);
    gradient.addColorStop(0, from);
    gradient.addColorStop(1, to);
    return gradient;
  };
  context.beginPath();
  context.roundRect(0, 0, width, height, tile / 2);
  context.fillStyle = across("#18284e", "#281d50");
  context.fill();
  context.fillStyle = "#070b16";
  context.fill(floor);
  context.lineWidth = 20;
  context.strokeStyle = "#111a30";
  context.stroke(floor);
  context.lineCap = "round";
  context.strokeStyle = across("#3f8cff", "#9a6bff");
  const outline = (lineWidth: number, globalAlpha: number) =>
    Object.assign(context, { lineWidth, globalAlpha }).stroke(edges);
  outline(340, 0.06);
  outline(170, 0.12);
  outline(44, 1);
}

export function paintMedkit(context: Context, { x, y }: Point, now: number): void {
  const arm = 130 + 20 * Math.sin(now / 220);
  ring(context, { x, y }, 300, 30, "#52e3a055");
  line(context, { x: x - arm, y }, { x: x + arm, y }, 100, "#52e3a0");
  line(context, { x, y: y - arm }, { x, y: y + arm }, 100, "#52e3a0");
}

export function paintBullet(context: Context, bullet: Bullet): void {
  const behind = (ticks: number) => ({
    x: bullet.x - bullet.velocity.x * ticks,
    y: bullet.y - bullet.velocity.y * ticks,
  });
  line(context, behind(2), bullet, 170, `${colorOf(bullet.owner)}55`);
  line(context, behind(1), bullet, 110, colorOf(bullet.owner));
  line(context, behind(0.3), bullet, 70, "#ffffff");
}

export function paintFighter(context: Context, fighter: Fighter, color: string): void {
  line(context, fighter, ahead(fighter, fighter.facing, radius + 190), 140, "#e6ecfa");
  context.beginPath();
  context.arc(fighter.x, fighter.y, radius - 20, 0, turn);
  context.fillStyle = isDashing(fighter) ? "#ffffff" : color;
  context.fill();
  ring(context, ahead(fighter, fighter.facing, 70), 60, 130, "#090d18");
  if (fighter.shielded) ring(context, fighter, radius + 230, 40, "#ffffff99");

  const bar = (share: number, barColor: string) => {
    const from = { x: fighter.x - 380, y: fighter.y - 590 };
    line(context, from, { x: from.x + 760 * share, y: from.y }, 80, barColor);
  };
  bar(1, "#ffffff26");
  bar(fighter.health / 100, fighter.health > 40 ? "#52e3a0" : "#ff647c");
}

/** `scale` is in CSS pixels to the unit. A name stays readable however small the maze is drawn. */
export function paintName(
  context: Context,
  fighter: Point,
  color: string,
  name: string,
  scale: number,
): void {
  context.font = `600 ${Math.ceil(Math.max(320, smallestName / scale))}px system-ui, sans-serif`;
  context.textAlign = "center";
  context.lineWidth = 70;
  context.strokeStyle = "#090d18";
  context.strokeText(name, fighter.x, fighter.y - 740);
  context.fillStyle = color;
  context.fillText(name, fighter.x, fighter.y - 740);
}
