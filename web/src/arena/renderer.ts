import { fitCanvas } from "../shared/dom.js";
import { aimCamera, type Camera } from "./camera.js";
import { Effects } from "./effects.js";
import type { ArenaEvent } from "./messages.js";
import { dashPeriod, isDashing, type Maze, type Point, radius, tile } from "./movement.js";
import {
  colorOf,
  glow,
  paintBullet,
  paintFighter,
  paintMaze,
  paintMedkit,
  paintName,
  ring,
} from "./paint.js";
import { type Fighter, railChargeTicks, type World } from "./world.js";

/** Beyond this, the server sends only the fighters that are in line of sight. */
const earshot = 8 * tile;

/** Draws a World on a canvas, for a player or for a spectator. */
export class Renderer {
  readonly effects = new Effects();
  private readonly backdrop = document.createElement("canvas");
  private backdropOf: Uint8Array | undefined;
  private camera: Camera = { origin: { x: 0, y: 0 }, scale: 1 };
  private shown: World | undefined;
  private ownSeat: number | undefined;

  constructor(private readonly canvas: HTMLCanvasElement) {}

  /** Turns a place on the canvas, in CSS pixels, into one in the maze. */
  toWorld(at: Point): Point {
    const { origin, scale } = this.camera;
    return { x: (at.x - origin.x) / scale, y: (at.y - origin.y) / scale };
  }

  react(event: ArenaEvent): void {
    if (event.type === "rail") {
      const [x, y, endX, endY] = event.beam;
      const from = this.shown?.fighters.get(event.seat) ?? { x, y };
      this.effects.beam(from, { x: endX, y: endY }, colorOf(event.seat));
    } else if (event.type === "hit" || event.type === "kill") {
      const at = this.shown?.fighters.get(event.target);
      if (at && event.type === "hit") this.effects.sparks(at, "#ffffff", 7);
      if (at && event.type === "kill") this.effects.explosion(at, colorOf(event.target));
      if (event.target === this.ownSeat) this.effects.shake(event.type === "kill" ? 350 : 140);
    }
  }

  /** Returns the context, back in CSS pixels, for whatever goes on top. */
  draw(world: World, ownSeat?: number): CanvasRenderingContext2D {
    const now = performance.now();
    const context = fitCanvas(this.canvas);
    context.clearRect(0, 0, this.canvas.clientWidth, this.canvas.clientHeight);
    this.sparkSpentBullets(world);
    this.shown = world;
    this.ownSeat = ownSeat;
    if (!world.maze || this.canvas.width === 0 || this.canvas.height === 0) return context;

    const own = ownSeat === undefined ? undefined : world.fighters.get(ownSeat);
    context.save();
    this.frame(context, world.maze, own, now);
    context.lineCap = context.lineJoin = "round";
    if (own && world.standing?.phase === "playing") this.paintFog(context, own, world.maze);
    for (const medkit of world.medkits) paintMedkit(context, medkit, now);
    for (const bullet of world.bullets.values()) paintBullet(context, bullet);
    for (const [seat, fighter] of world.fighters) {
      if (fighter.health === 0) continue;
      if (!this.effects.reduced) glow(context, fighter, fighter === own ? 1700 : 1000, colorOf(seat));
      if (isDashing(fighter)) this.effects.trail(fighter, colorOf(seat));
      const name = fighter === own ? "You" : (world.scores.get(seat)?.name ?? "");
      paintFighter(context, fighter, colorOf(seat));
      paintName(context, fighter, colorOf(seat), name, this.camera.scale);
    }
    if (own?.health) this.paintReadiness(context, own, world.railCharge);
    this.effects.paint(context, now);
    context.restore();
    return context;
  }

  /** Aims the camera, draws the maze, and leaves the context in the game's units. */
  private frame(context: CanvasRenderingContext2D, maze: Maze, own: Point | undefined, now: number): void {
    const [width, height] = [maze.width * tile, maze.height * tile];
    const { clientWidth, clientHeight } = this.canvas;
    this.camera = aimCamera({ x: clientWidth, y: clientHeight }, { x: width, y: height }, own);
    const { origin, scale } = this.camera;
    const pixelsPerUnit = (scale * this.canvas.width) / clientWidth;
    const pixels = Math.ceil(width * pixelsPerUnit);
    if (this.backdropOf !== maze.data || this.backdrop.width !== pixels) {
      this.backdropOf = maze.data;
      Object.assign(this.backdrop, { width: pixels, height: Math.ceil(height * pixelsPerUnit) });
      const layer = this.backdrop.getContext("2d");
      layer?.scale(pixelsPerUnit, pixelsPerUnit);
      if (layer) paintMaze(layer, maze);
    }
    const tremor = this.effects.tremor(now);
    context.translate(origin.x, origin.y);
    context.scale(scale, scale);
    context.translate(tremor.x, tremor.y);
    context.drawImage(this.backdrop, 0, 0, pixels / pixelsPerUnit, this.backdrop.height / pixelsPerUnit);
  }

  private paintFog(context: CanvasRenderingContext2D, { x, y }: Point, maze: Maze): void {
    if (this.effects.reduced) return;
    const fog = context.createRadialGradient(x, y, earshot - 2 * tile, x, y, earshot + tile);
    fog.addColorStop(0, "#090d1800");
    fog.addColorStop(1, "#090d1870");
    context.fillStyle = fog;
    context.beginPath();
    context.roundRect(0, 0, maze.width * tile, maze.height * tile, tile / 2);
    context.fill();
  }

  /** Two rings around the player fill up as the rail gun and the dash come back. */
  private paintReadiness(context: CanvasRenderingContext2D, own: Fighter, railCharge: number): void {
    const charged = 1 - railCharge / railChargeTicks;
    ring(context, own, radius + 70, 45, railCharge ? "#ffffff66" : "#ffffff", charged);
    if (own.dash) ring(context, own, radius + 150, 30, "#4fd8ff88", 1 - own.dash / dashPeriod);
  }

  private sparkSpentBullets(world: World): void {
    for (const [id, bullet] of this.shown?.bullets ?? []) {
      if (!world.bullets.has(id)) this.effects.sparks(bullet, colorOf(bullet.owner), 3);
    }
  }
}
