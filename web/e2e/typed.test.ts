// The typed examples, played by the TypeScript client on real nodes, with no generated code.
import { type GameTypes, TypedClient, webPlatform } from "@rally/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { type DevCluster, startDev } from "./dev-cluster.js";

type Card = { suit: string; rank: number };
type Point = { x: number; y: number };

interface Cards extends GameTypes {
  entities: {
    Table: { playing: boolean; top: Card; turn: number };
    Player: { seat: number; wins: number };
    Hand: { cards: Card[] };
  };
  commands: { Ready: object; Draw: object; Play: { card: Card; suit: string } };
  replies: { Ready: object; Draw: Card; Play: object };
  events: { Won: { seat: number } };
}

interface Swarm extends GameTypes {
  entities: { Thing: Point & { kind: string } };
  input: Point;
}

const soon = { interval: 2 };
let dev: DevCluster;

beforeAll(async () => {
  dev = await startDev(3);
});

afterAll(() => dev?.stop());

async function join<Game extends GameTypes>(token = "") {
  const client = new TypedClient<Game>(token, { platform: webPlatform(WebSocket) });
  onTestFinished(() => {
    client.close();
    expect(client.stats).toMatchObject({ resyncs: 0, hashMismatches: 0, malformedFrames: 0 });
  });
  await client.connect();
  return client;
}

/** Plays the first card that fits, or draws, and waits until the hand shows it. */
async function move(player: TypedClient<Cards>) {
  const [top, hand] = [player.one("Table")?.top, player.one("Hand")];
  const card = hand?.cards.find(({ suit, rank }) => rank === 8 || rank === top?.rank || suit === top?.suit);
  if (card) await player.request("Play", { card, suit: card.suit });
  else {
    const drawn = await player.request("Draw", {});
    await expect.poll(() => player.one("Hand")?.cards, soon).toContainEqual(drawn);
  }
  await expect.poll(() => player.one("Hand") !== hand, soon).toBe(true);
}

test("cards is played to the end and again, through an illegal move and the death of its node", async () => {
  const { matchId, tokens } = await dev.create("cards", ["ann", "bob"], { turnSeconds: 600 });
  const players = await Promise.all(tokens.map((token) => join<Cards>(token)));
  const winners = players.map((player) => {
    const seats: number[] = [];
    player.onEvent("Won", ({ seat }) => seats.push(seat));
    return seats;
  });
  const hasTurn = (player: TypedClient<Cards>) =>
    player.one("Table")?.playing && player.one("Table")?.turn === player.info?.seat;

  for (const round of [1, 2]) {
    await Promise.all(players.map((player) => player.request("Ready", {})));
    await expect.poll(() => players.map((player) => player.one("Hand")?.cards.length)).toEqual([5, 5]);
    expect(players.map((player) => [player.all("Hand").size, player.asleep])).toEqual([
      [1, true],
      [1, true],
    ]);
    await expect(players.find((player) => !hasTurn(player))?.request("Draw", {})).rejects.toMatchObject({
      code: "refused",
      message: expect.stringMatching(/^it is (ann|bob)'s turn$/),
    });
    const over = () => winners.every((seats) => seats.length === round);
    for (let moves = 0; !over(); moves++) {
      if (round === 1 && moves === 3) {
        await expect.poll(async () => (await dev.match(matchId)).standby).toBeTruthy();
        const { node } = await dev.match(matchId);
        for (const { name, pid } of dev.nodes) if (name === node) process.kill(pid, "SIGKILL");
      }
      const next = players.find(hasTurn);
      if (next) await move(next);
      await expect.poll(() => over() || players.some(hasTurn), soon).toBe(true);
    }
  }

  expect(winners[0]).toEqual(winners[1]);
  const ends = players.map(
    (player) => new Promise<{ result: string }>((resolve) => player.on("end", resolve)),
  );
  await dev.call("EndMatch", { matchId });
  const winsOf = (seat: number) => winners[0]?.filter((winner) => winner === seat).length;
  for (const { result } of await Promise.all(ends)) {
    expect(JSON.parse(result)).toEqual({ wins: { ann: winsOf(0), bob: winsOf(1) } });
  }
  for (const { info } of players) expect(info?.epoch).toBeGreaterThan(1);
});

test("a sleeping match keeps its link on heartbeats alone", async () => {
  const player = await join<Cards>((await dev.create("cards", ["ann", "bob"])).tokens[0]);
  await expect.poll(() => player.asleep && player.one("Player")).toBeTruthy();
  const [before, began] = [player.stats, performance.now()];
  // Longer than a link may be silent.
  await expect.poll(() => performance.now() - began).toBeGreaterThan(6500);
  expect(player.stats.bytesReceived - before.bytesReceived).toBeLessThan(600);
  expect(player.stats.resumes).toBe(before.resumes);
});

test("in swarm a player is sent what is near, in a few bytes each, and predicts its own way", async () => {
  const player = await join<Swarm>((await dev.create("swarm", ["ann"])).tokens[0]);
  const radius = 4095 * Math.sqrt(200 / 10_000 / Math.PI);
  const mirror = new Map<number, Point>();
  const counts = { added: 0, changed: 0, removed: 0 };
  player.onEntities("Thing", (changes) => {
    for (const [id, thing] of [...changes.added, ...changes.changed]) mirror.set(id, thing);
    for (const id of changes.removed.keys()) mirror.delete(id);
    for (const kind of ["added", "changed", "removed"] as const) counts[kind] += changes[kind].size;
  });
  await expect.poll(() => player.all("Thing").get(0)?.kind).toBe("avatar");
  const start = mirror.get(0)?.x ?? 0;
  const way = start < 2048 ? 1 : -1;
  player.setInput({ x: 50 * way, y: 0 });
  await expect.poll(() => way * ((mirror.get(0)?.x ?? 0) - start)).toBeGreaterThan(200);

  const own = mirror.get(0) ?? { x: 0, y: 0 };
  const distances = Array.from(mirror.values(), ({ x, y }) => Math.hypot(x - own.x, y - own.y));
  expect(mirror).toEqual(player.all("Thing"));
  expect(mirror.size).toBeGreaterThan(120);
  expect(Math.max(...distances)).toBeLessThan(1.2 * radius);
  expect(Math.min(counts.added - 200, counts.removed)).toBeGreaterThan(0);
  // A thing has 14 bytes.
  expect(player.stats.bytesReceived / (counts.added + counts.changed)).toBeLessThan(10);

  await expect
    .poll(
      () =>
        player.predict("Thing", 0, (thing) => thing) && player.predictedTick > (player.snapshot?.tick ?? 0),
    )
    .toBe(true);
  const predicted = player.predict("Thing", 0, (thing, stick) => ({ ...thing, x: thing.x + 1.5 * stick.x }));
  const [confirmed = 0, ahead] = [
    player.all("Thing").get(0)?.x,
    player.predictedTick - (player.snapshot?.tick ?? 0),
  ];
  expect(predicted?.x).toBe(confirmed + 1.5 * way * ahead);
  expect(way * (confirmed - (player.smooth("Thing").get(0)?.x ?? 0))).toBeLessThan(100);
});
