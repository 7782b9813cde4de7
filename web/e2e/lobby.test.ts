// The TypeScript client's Lobby, on real nodes.
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import {
  type Client,
  Lobby,
  type LobbyOptions,
  type Platform,
  TypedClient,
  webPlatform,
} from "@rally/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { type DevCluster, startDev } from "./dev-cluster.js";

const secret = "a shared secret of the lobby's tests";
const platform = webPlatform(WebSocket);
let dev: DevCluster;

beforeAll(async () => {
  dev = await startDev(3, "--config=web/e2e/lobby.yaml", "--", `--jwt-secret=${secret}`);
});

afterAll(() => dev?.stop());

const player = (options: LobbyOptions = {}) =>
  new Lobby(TypedClient, { url: dev.lobby, platform, ...options });

async function kept<C extends Client>(joining: Promise<C | undefined>): Promise<C> {
  const match = await joining;
  if (!match) throw new Error("there is no match");
  onTestFinished(() => match.close());
  return match;
}

function memory() {
  const items = new Map<string, string>();
  return { getItem: (key: string) => items.get(key), setItem: items.set.bind(items) };
}

function jwtOf(claims: object): string {
  const parts = [{ alg: "HS256" }, { aud: "tests", exp: Math.floor(Date.now() / 1000) + 60, ...claims }];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
}

async function waiting(queue: string): Promise<number | undefined> {
  const response = await fetch(`${dev.nodes[2]?.api}/rally.v1.TicketService/ListQueues`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${dev.apiKey}` },
    body: "{}",
  });
  const { queues }: { queues: { name: string; tickets?: number }[] } = await response.json();
  return queues.find(({ name }) => name === queue)?.tickets ?? 0;
}

test("friends meet by a code as typed, under a path prefix, and the room then is full", async () => {
  const states: string[] = [];
  const prepare = (client: Client) => void client.on("status", ({ state }) => states.push(state));
  const ann = await kept(player({ name: "Ann" }).createRoom("duel", { prepare }));
  expect(states).toEqual(["connecting", "connected"]);
  const typed = ` ${ann.code.slice(0, 3)}-${ann.code.slice(3)} `.toLowerCase();
  const bob = await kept(player({ url: `${dev.lobby}/games/cards?x#y` }).joinRoom(typed));
  expect([bob.code, bob.info?.matchId]).toEqual([ann.code, ann.info?.matchId]);
  await expect.poll(() => bob.all("Player").size).toBe(2);
  await expect(player().joinRoom(ann.code)).rejects.toMatchObject({
    code: "full",
    message: "the room is full",
  });
});

test("a guest with its storage is the same player under a new name, and rejoins until it leaves", async () => {
  const storage = memory();
  expect(await player({ storage }).rejoin()).toBeUndefined();
  const lobby = player({ storage, name: "Ann" });
  const ids = await Promise.all([lobby.signIn(), lobby.signIn()]);
  lobby.name = "Annie";
  const before = await kept(lobby.createRoom("duel"));
  await expect.poll(() => before.one("Player")?.name).toBe("Annie");
  before.close();

  const after = await kept(player({ storage }).rejoin());
  expect([after.code, after.info?.playerId, after.info?.playerId]).toEqual([before.code, ...ids]);
  await after.leave();
  await expect.poll(async () => (await player({ storage }).seats()).length).toBe(0);
});

test("storage that throws, or holds nonsense, makes a new guest", async () => {
  const refuse = () => {
    throw new Error("forbidden");
  };
  for (const getItem of [refuse, () => "nonsense", () => "玩家\n"]) {
    expect(await player({ storage: { getItem, setItem: refuse } }).signIn()).toMatch(/^guest-/);
  }
});

test("a JWT is fetched when it is needed, and a bad one is named", async () => {
  expect(await player({ jwt: async () => jwtOf({ sub: "ann" }) }).signIn()).toBe("ann");
  const expired = player({ jwt: jwtOf({ sub: "ann", exp: 1 }) }).createRoom("duel");
  await expect(expired).rejects.toMatchObject({
    code: "badSignIn",
    detail: expect.stringContaining("expired"),
  });
});

test("a public room is listed for those with its attributes, and joined from the list", async () => {
  const attributes = { version: "2" };
  const host = await kept(player({ attributes }).createRoom("pairs", { public: true }));
  const guest = player({ attributes });
  const room = { matchId: host.info?.matchId ?? "", queue: "pairs", game: "cards", players: 1, maxSeats: 4 };
  await expect.poll(() => guest.listRooms()).toMatchObject([room]);
  expect(await player().listRooms("pairs")).toEqual([]);
  await expect(player().joinRoom(host.code)).rejects.toMatchObject({ code: "mismatch" });
  expect((await kept(guest.joinRoom(room))).info?.matchId).toBe(room.matchId);
});

test("a party plays on one team", async () => {
  const news: [string, number][] = [];
  const changed = (code: string, missing: number) => void news.push([code, missing]);
  const founder = player().findMatch("pairs", { party: { size: 2, changed } });
  await expect.poll(() => news.length).toBe(1);
  const code = news[0]?.[0] ?? "";
  const others = [{ party: { code } }, {}, {}].map((options) => player().findMatch("pairs", options));
  const matches = await Promise.all([founder, ...others].map(kept));
  const team = matches[0]?.info?.team;
  expect(matches.map(({ info }) => info?.team === team)).toEqual([true, true, false, false]);
  expect(news.map(([, missing]) => missing)).toEqual([1, 0]);
});

test("aborting a search leaves the queue", async () => {
  const search = new AbortController();
  const outcome = player()
    .findMatch("duel", search)
    .catch((error) => error.code);
  await expect.poll(() => waiting("duel")).toBe(1);
  search.abort();
  expect(await outcome).toBe("aborted");
  await expect.poll(() => waiting("duel")).toBe(0);
});

test("each failure has a name", async () => {
  const codeOf = (call: Promise<unknown>) => call.catch((error) => error.code);
  expect(await codeOf(player().findMatch("brief"))).toBe("timedOut");
  expect(await codeOf(player().findMatch("nonsense"))).toBe("invalid");
  expect(await codeOf(player().findMatch("pairs", { party: { code: "BBBBBB" } }))).toBe("notFound");
  expect(await codeOf(player({ url: `${dev.api}/healthz` }).signIn())).toBe("noLobby");
  const guesser = player();
  expect(await codeOf(guesser.joinRoom(" "))).toBe("notFound");
  await expect.poll(() => codeOf(guesser.joinRoom("BBBBBB")), { interval: 1 }).toBe("tooFast");
  expect(await codeOf(guesser.findMatch("pairs", { party: { code: "BBBBBB" } }))).toBe("tooFast");

  const hasty: Platform = { ...platform, now: () => 1000 * platform.now() };
  const proxy = createServer((_, response) => response.writeHead(502).end());
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void proxy.close());
  const { port } = proxy.address() as AddressInfo;
  expect(await codeOf(player({ url: `http://127.0.0.1:${port}`, platform: hasty }).signIn())).toBe(
    "unreachable",
  );
});

test("a search and a match that reach only the lobby's URL outlive the node behind it", async () => {
  const door = dev.lobby.replace("http", "ws");
  const tunnelled: Platform = {
    ...platform,
    open(url, events) {
      if (!url.startsWith(door)) throw new Error("no route");
      return platform.open(url, events);
    },
  };
  // One room on each node, so that the node behind the door owns one, and passes the others on.
  const rooms = new Map<string | undefined, Client>();
  while (rooms.size < 3) {
    const room = await kept(player({ platform: tunnelled }).createRoom("duel"));
    rooms.set(room.info?.node, room);
  }
  const first = kept(player({ platform: tunnelled }).findMatch("duel"));
  await expect.poll(() => waiting("duel")).toBe(1);
  for (const { info } of rooms.values()) {
    await expect.poll(async () => (await dev.match(info?.matchId ?? "")).standby).toBeTruthy();
  }
  process.kill(dev.nodes[0]?.pid ?? Number.NaN, "SIGKILL");

  const second = await kept(player().findMatch("duel"));
  expect((await first).info?.matchId).toBe(second.info?.matchId);
  for (const room of rooms.values()) {
    await expect.poll(() => [room.status.state, room.stats.resumes > 0]).toEqual(["connected", true]);
  }
});
