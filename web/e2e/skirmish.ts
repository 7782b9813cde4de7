// A copy of examples/skirmish, as a studio would write one for a lockstep client.
import type { LockstepGame, Random, Tick } from "@rally/client";

type Point = { x: number; y: number };
type Army = { health: number; units: number; recruits: number; flags: Point[]; home: Point };
type Unit = { at: Point; post: Point; army: Army; squad: number; health: number; engaged: boolean };

export interface Skirmish {
  params: { units: number; baseHealth: number };
  elapsed: number;
  joins: number;
  armies: Army[];
  units: Unit[];
}

const squads = 5;
const reach = 500;
const marchSpeed = 45;
const homes = [
  { x: 1000, y: 1000 },
  { x: 9000, y: 9000 },
  { x: 9000, y: 1000 },
  { x: 1000, y: 9000 },
];

export const skirmish: LockstepGame<Skirmish> = {
  load({ save, params }) {
    const view = new DataView(save.buffer, save.byteOffset, save.length);
    let at = 0;
    const advance = (size: number) => {
      at += size;
      return at - size;
    };
    const int = () => view.getInt32(advance(4), true);
    const byte = () => view.getUint8(advance(1));
    const point = () => ({ x: int(), y: int() });
    const [elapsed, joins] = [int(), int()];
    const armies = homes.map((home) => {
      return {
        health: int(),
        units: int(),
        recruits: int(),
        flags: Array.from({ length: squads }, point),
        home,
      };
    });
    const units: Unit[] = [];
    while (at < save.length) {
      const [place, post, army, squad] = [point(), point(), armies[byte()], byte()];
      const [health, engaged] = [view.getInt16(advance(2), true), byte() === 1];
      if (army) units.push({ at: place, post, army, squad, health, engaged });
    }
    return { params: { units: 120, baseHealth: 3000, ...JSON.parse(params) }, elapsed, joins, armies, units };
  },

  save({ elapsed, joins, armies, units }) {
    const bytes: number[] = [];
    const ints = (...values: number[]) => bytes.push(...values.flatMap((v) => [v, v >> 8, v >> 16, v >> 24]));
    ints(elapsed, joins);
    for (const army of armies) {
      ints(army.health, army.units, army.recruits, ...army.flags.flatMap(({ x, y }) => [x, y]));
    }
    for (const { at, post, army, squad, health, engaged } of units) {
      ints(at.x, at.y, post.x, post.y);
      bytes.push(armies.indexOf(army), squad, health, health >> 8, Number(engaged));
    }
    return Uint8Array.from(bytes);
  },

  step(state, tick) {
    state.elapsed++;
    applyChanges(state, tick);
    for (const { seat, payload } of tick.commands) {
      const { squad, x, y } = JSON.parse(new TextDecoder().decode(payload));
      state.armies[seat]?.flags.splice(squad, 1, onField({ x, y }));
    }
    state.units.forEach((unit, i) => {
      if (i % 5 === state.elapsed % 5) unit.engaged = strike(state, unit, 4 + tick.random.intN(5));
    });
    clearFallen(state);
    for (const unit of state.units) if (!unit.engaged) march(unit);
    for (const army of state.elapsed % 4 === 0 ? state.armies : []) {
      if (army.health > 0 && army.units < state.params.units) recruit(state, army, tick.random);
    }
    return state;
  },
};

function applyChanges(state: Skirmish, { changes, random }: Tick) {
  for (const { kind, seat } of changes) {
    const army = state.armies[seat];
    if (army && kind === "joined") {
      state.joins++;
      Object.assign(army, { health: state.params.baseHealth, units: 0, recruits: 0 }).flags.fill(army.home);
      for (let i = 0; i < state.params.units; i++) recruit(state, army, random);
    } else if (army && kind === "left") {
      army.health = 0;
      clearFallen(state);
    }
  }
}

function recruit(state: Skirmish, army: Army, random: Random) {
  const post = { x: random.intN(800) - 400, y: random.intN(800) - 400 };
  state.units.push({
    at: army.home,
    post,
    army,
    squad: army.recruits++ % squads,
    health: 40,
    engaged: false,
  });
  army.units++;
}

function strike(state: Skirmish, unit: Unit, damage: number): boolean {
  let foe: Unit | undefined;
  for (const other of state.units) {
    const nearer = distance(unit.at, other.at) < (foe ? distance(unit.at, foe.at) : reach);
    if (other.army !== unit.army && other.health > 0 && nearer) foe = other;
  }
  const base = state.armies.find((a) => a !== unit.army && a.health > 0 && distance(unit.at, a.home) < reach);
  if (foe) foe.health -= damage;
  else if (base) base.health = Math.max(base.health - damage, 0);
  return Boolean(foe ?? base);
}

function clearFallen(state: Skirmish) {
  state.units = state.units.filter(({ health, army }) => {
    const stands = health > 0 && army.health > 0;
    if (!stands) army.units--;
    return stands;
  });
}

function march(unit: Unit) {
  const { at, post, army, squad } = unit;
  const flag = army.flags[squad] ?? army.home;
  const goal = onField({ x: flag.x + post.x, y: flag.y + post.y });
  const far = Math.max(distance(at, goal), marchSpeed);
  const toward = (from: number, to: number) => from + Math.trunc(((to - from) * marchSpeed) / far);
  unit.at = { x: toward(at.x, goal.x), y: toward(at.y, goal.y) };
}

function onField({ x, y }: Point): Point {
  return { x: Math.min(Math.max(x, 0), 10_000), y: Math.min(Math.max(y, 0), 10_000) };
}

function distance(a: Point, b: Point): number {
  const [dx, dy] = [Math.abs(a.x - b.x), Math.abs(a.y - b.y)];
  return Math.max(dx, dy) + Math.trunc((Math.min(dx, dy) * 3) / 8);
}
