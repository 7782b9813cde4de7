// A copy of Move in examples/arena/internal/model, which prediction needs. It is tested against
// vectors that the Go code wrote. All of it is integer maths that divides towards zero.

export const tile = 1024;
export const radius = 320;
export const fullTilt = 127;
export const dashPeriod = 90;
const dashTicks = 10;
const walkSpeed = 64;
const dashSpeed = 192;

export const buttons = { fire: 1, rail: 2, dash: 4 } as const;

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Body extends Point {
  /** Ticks until the next dash. */
  readonly dash: number;
}

export interface Input {
  readonly move: Point;
  readonly aim: Point;
  readonly buttons: number;
}

export function encodeInput({ move, aim, buttons }: Input): Uint8Array {
  return Uint8Array.of(move.x, move.y, aim.x, aim.y, buttons);
}

export function decodeInput(data: Uint8Array): Input {
  const [moveX = 0, moveY = 0, aimX = 0, aimY = 0, buttons = 0] = new Int8Array(data);
  return { move: { x: moveX, y: moveY }, aim: { x: aimX, y: aimY }, buttons };
}

export class Maze {
  readonly width: number;
  readonly height: number;

  constructor(readonly data: Uint8Array) {
    this.width = data[0] ?? 0;
    this.height = data[1] ?? 0;
  }

  /** Takes a column and a row. All that is outside the maze is wall. */
  isWall(x: number, y: number): boolean {
    return x < 0 || y < 0 || x >= this.width || this.data[2 + y * this.width + x] !== 0;
  }

  blocks(x: number, y: number): boolean {
    const sides = [-radius, radius];
    return sides.some((dx) => sides.some((dy) => this.isWall(divide(x + dx, tile), divide(y + dy, tile))));
  }
}

export function isDashing(body: Body): boolean {
  return body.dash > dashPeriod - dashTicks;
}

/** Advances a living fighter by one tick. */
export function move(body: Body, input: Input, maze: Maze): Body {
  const stick = input.move;
  const next = { x: body.x, y: body.y, dash: Math.max(body.dash - 1, 0) };
  if (next.dash === 0 && input.buttons & buttons.dash && (stick.x || stick.y)) next.dash = dashPeriod;
  const speed = isDashing(next) ? dashSpeed : walkSpeed;
  const tilt = Math.max(Math.trunc(Math.sqrt(stick.x ** 2 + stick.y ** 2)), fullTilt);
  const dx = divide(stick.x * speed, tilt);
  const dy = divide(stick.y * speed, tilt);
  next.x += dx;
  if (maze.blocks(next.x, next.y)) next.x = againstWall(next.x, dx);
  next.y += dy;
  if (maze.blocks(next.x, next.y)) next.y = againstWall(next.y, dy);
  return next;
}

function againstWall(at: number, step: number): number {
  if (step > 0) return divide(at + radius, tile) * tile - radius - 1;
  return (divide(at - radius, tile) + 1) * tile + radius;
}

function divide(a: number, b: number): number {
  return Math.trunc(a / b);
}
