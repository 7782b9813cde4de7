// Reads arena's entities, whose layout is in examples/arena/internal/model.
import type { Snapshot } from "@rally/client";
import { type Body, Maze, type Point } from "./movement.js";

const ids = { match: 1, maze: 2, fighter: 0x100, score: 0x200, gear: 0x300, medkit: 0x400, bullet: 0x10000 };
const phases = ["warmUp", "countdown", "playing", "roundOver", "matchOver"] as const;
const text = new TextDecoder();

export const railChargeTicks = 90;

export interface Fighter extends Body {
  /** In radians. */
  readonly facing: number;
  readonly health: number;
  readonly shielded: boolean;
  /** Changes at every spawn. */
  readonly life: number;
}

export interface Bullet extends Point {
  readonly velocity: Point;
  readonly owner: number;
}

export interface Score {
  readonly seat: number;
  readonly name: string;
  readonly kills: number;
  readonly rounds: number;
  readonly connected: boolean;
}

export interface Standing {
  readonly phase: (typeof phases)[number];
  readonly round: number;
  readonly secondsLeft: number;
  readonly winner: number;
  readonly killsToWin: number;
  readonly roundsToWin: number;
}

export interface World {
  standing?: Standing;
  maze?: Maze;
  /** Ticks until the viewer's own rail gun is ready. */
  railCharge: number;
  /** By seat, as are scores. */
  fighters: Map<number, Fighter>;
  scores: Map<number, Score>;
  bullets: Map<number, Bullet>;
  medkits: Point[];
}

export function decodeWorld(snapshot: Snapshot): World {
  const world: World = {
    railCharge: 0,
    fighters: new Map(),
    scores: new Map(),
    bullets: new Map(),
    medkits: [],
  };
  for (const [id, data] of snapshot.entities) {
    const view = new DataView(data.buffer, data.byteOffset, data.length);
    const seat = id & 0xff;
    if (id >= ids.bullet) world.bullets.set(id, readBullet(view));
    else if (id >= ids.medkit) world.medkits.push(readPoint(view));
    else if (id >= ids.gear) world.railCharge = view.getUint8(0);
    else if (id >= ids.score) world.scores.set(seat, readScore(seat, data));
    else if (id >= ids.fighter) world.fighters.set(seat, readFighter(view));
    else if (id === ids.maze) world.maze = new Maze(data);
    else if (id === ids.match) world.standing = readStanding(view);
  }
  return world;
}

export function blendWorlds(from: World, to: World, fraction: number): World {
  const mix = (a: number, b: number) => a + (b - a) * fraction;
  const fighters = new Map(to.fighters);
  for (const [seat, b] of to.fighters) {
    const a = from.fighters.get(seat);
    if (a?.life !== b.life) continue;
    const turn = Math.atan2(Math.sin(b.facing - a.facing), Math.cos(b.facing - a.facing));
    const facing = a.facing + turn * Math.min(fraction, 1);
    fighters.set(seat, { ...b, x: mix(a.x, b.x), y: mix(a.y, b.y), facing });
  }
  const bullets = new Map<number, Bullet>();
  for (const [id, b] of to.bullets) {
    const a = from.bullets.get(id);
    if (a) bullets.set(id, { ...b, x: mix(a.x, b.x), y: mix(a.y, b.y) });
  }
  return { ...to, fighters, bullets };
}

function readPoint(view: DataView): Point {
  return { x: view.getUint16(0, true), y: view.getUint16(2, true) };
}

function readBullet(view: DataView): Bullet {
  const velocity = { x: view.getInt16(4, true), y: view.getInt16(6, true) };
  return { ...readPoint(view), velocity, owner: view.getUint8(8) };
}

function readFighter(view: DataView): Fighter {
  return {
    ...readPoint(view),
    dash: view.getUint8(4),
    facing: Math.atan2(view.getInt8(6), view.getInt8(5)),
    health: view.getUint8(7),
    shielded: view.getUint8(8) > 0,
    life: view.getUint8(9),
  };
}

function readScore(seat: number, data: Uint8Array): Score {
  const [kills = 0, , rounds = 0, connected] = data;
  return { seat, kills, rounds, connected: connected === 1, name: text.decode(data.subarray(4)) };
}

function readStanding(view: DataView): Standing {
  return {
    phase: phases[view.getUint8(0)] ?? "playing",
    round: view.getUint8(1),
    secondsLeft: view.getUint16(2, true),
    winner: view.getInt8(4),
    killsToWin: view.getUint8(5),
    roundsToWin: view.getUint8(6),
  };
}
