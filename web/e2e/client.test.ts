// The TypeScript client against real nodes, from Node.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { runInNewContext } from "node:vm";
import { gzipSync } from "node:zlib";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { ModLo } from "@cocos/creator-programming-mod-lo";
import { Client, Lockstep, Predictor, type TypedClient, webPlatform } from "@rally/client";
import { build, transform } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { TokenSchema } from "../../client/ts/src/gen/rally/wire/v1/token_pb.js";
import { decodeInput, encodeInput, move } from "../src/arena/movement.js";
import { decodeWorld } from "../src/arena/world.js";
import { type DevCluster, startDev } from "./dev-cluster.js";
import { skirmish } from "./skirmish.js";

const sizeLimits = { packed: 50_000, bundled: 50_000 };
const platform = webPlatform(WebSocket);
let dev: DevCluster;

function newClient(token = "") {
  const client = new Client(token, { platform });
  onTestFinished(() => client.close());
  return client;
}

beforeAll(async () => {
  dev = await startDev(2);
});

afterAll(() => dev?.stop());

describe("the packed client, in a project outside the repository", () => {
  const project = mkdtempSync(join(tmpdir(), "rally-game-"));
  const run = async (cwd: string, file: string, ...args: string[]) =>
    (await promisify(execFile)(file, args, { cwd })).stdout;
  let packed: { filename: string; size: number };

  beforeAll(async () => {
    [packed] = JSON.parse(await run("client/ts", "npm", "pack", "--json", "--pack-destination", project));
    writeFileSync(join(project, "package.json"), '{"type": "module"}');
    await run(project, "npm", "install", "--prefer-offline", `./${packed.filename}`);
    return () => rmSync(project, { recursive: true });
  });

  test("has types, and joins a match", async () => {
    const { tokens } = await dev.create("probe", ["ann"]);
    const program = `
      import { Client } from "@rally/client";
      const client = new Client(${JSON.stringify(tokens[0])});
      client.on("event", ({ payload }) => {
        console.log(client.info?.playerId, new TextDecoder().decode(payload));
        void client.leave();
      });
      // @ts-expect-error There is no such update.
      client.on("nonsense", () => {});
      await client.connect();
      client.send(new TextEncoder().encode("hello"));`;
    writeFileSync(join(project, "game.ts"), program);
    await run(project, "tsc", "--strict", "--module", "nodenext", "--target", "es2022", "game.ts");
    expect(await run(project, process.execPath, "--experimental-websocket", "game.js")).toBe("ann hello\n");
  });

  test("is small, and runs with no globals but the language's own", async () => {
    const { outputFiles } = await build({
      stdin: { contents: 'export * from "@rally/client"', resolveDir: project },
      globalName: "rally",
      bundle: true,
      minify: true,
      write: false,
    });
    const bundle = outputFiles[0]?.text ?? "";
    console.info(
      `packed: ${packed.size} bytes; bundled with protobuf and gzipped: ${gzipSync(bundle).length}`,
    );
    expect(packed.size).toBeLessThan(sizeLimits.packed);
    expect(gzipSync(bundle).length).toBeLessThan(sizeLimits.bundled);

    const rally: { Client: typeof Client } = runInNewContext(`${bundle}; rally`);
    const { tokens } = await dev.create("probe", ["玩家 é"]);
    const client = new rally.Client(tokens[0] ?? "", { platform });
    await client.connect();
    expect(client.info?.playerId).toBe("玩家 é");
    await expect.poll(() => client.snapshot).toBeDefined();
    await client.leave();
  });

  // That is how it builds for the web and for mini-games. A spread of a Map or Set then gives nonsense.
  test("plays when Cocos Creator has compiled it in loose mode", async () => {
    const outfile = join(project, "whole.mjs");
    const stdin = { contents: 'export * from "@rally/client"', resolveDir: project };
    await build({ stdin, outfile, bundle: true, format: "esm", target: "es2019" });
    const compiled = new ModLo({ loose: true, _compressUUID: String }).load(pathToFileURL(outfile));
    if (compiled.type !== "esm") throw new Error(`it was taken for ${compiled.type}`);
    const { code } = await transform(compiled.module().code, { format: "iife", globalName: "rally" });
    expect(code).toContain("[].concat(");
    const rally: Record<"TypedClient", typeof TypedClient> &
      Record<"Client", typeof Client> &
      Record<"Lockstep", typeof Lockstep> = runInNewContext(
      `${code}; rally`,
      {},
      { contextCodeGeneration: { strings: false } },
    );
    const tokenOf = async (game: string, ...players: string[]) =>
      (await dev.create(game, players)).tokens[0] ?? "";

    const cards = new rally.TypedClient(await tokenOf("cards", "玩家 é", "bob"), { platform });
    await cards.connect();
    await cards.request("Ready", {});
    await expect(cards.request("Draw", {})).rejects.toMatchObject({ code: "refused" });
    await expect.poll(() => cards.one("Player")).toMatchObject({ name: "玩家 é", ready: true });

    // Its first snapshot comes in fragments.
    const swarm = new rally.TypedClient(await tokenOf("swarm", "ann"), { platform });
    await swarm.connect();
    swarm.setInput({ x: 1 });
    await expect.poll(() => swarm.stats.inputsSent > 10 && swarm.smooth("Thing").size > 50).toBe(true);

    const battle = new rally.Client(await tokenOf("skirmish", "ann", "bob"), { platform });
    const seats = new rally.Lockstep<number[]>(battle, {
      load: () => [],
      step: (_, { players }) => players.map(({ seat }) => seat),
      save: () => new Uint8Array(),
    });
    await battle.connect();
    await expect.poll(() => seats.state?.join()).toBe("0");
    for (const client of [cards, swarm, battle]) {
      expect(client.stats).toMatchObject({ malformedFrames: 0, hashMismatches: 0 });
      await client.leave();
    }
  });

  test("checks a game's code against the types from rally gen", async () => {
    for (const game of ["cards", "swarm"]) {
      await run(project, process.env.E2E_RALLY ?? "rally", "gen", `--game=${game}`, `--out=${game}.ts`);
    }
    const compile = (line: string) => {
      const program = `
        import { TypedClient } from "@rally/client";
        import type { Card, Game as Cards } from "./cards.js";
        import type { Game as Swarm } from "./swarm.js";
        const [cards, swarm] = [new TypedClient<Cards>(""), new TypedClient<Swarm>("")];
        const card: Card = await cards.request("Draw", {});
        await cards.request("Play", { card, suit: "hearts" });
        cards.onEvent("Won", ({ seat }) => cards.one("Table")?.turn === seat);
        swarm.setInput({ x: 1, y: 0 });
        swarm.predict("Thing", 0, (thing, stick) => ({ ...thing, x: thing.x + stick.x }));
        ${line}`;
      writeFileSync(join(project, "typed.ts"), program);
      const flags = ["--strict", "--noEmit", "--module", "nodenext", "--target", "es2022", "--lib", "es2022"];
      return run(project, "tsc", ...flags, "typed.ts").catch(({ stdout }) => String(stdout));
    };
    expect(await compile("")).toBe("");
    const mistakes = [
      'cards.one("Table")?.turns;',
      'cards.all("Tables");',
      'cards.request("Play", { card, suit: "stars" });',
      'cards.request("Play", { card });',
      "cards.setInput({ x: 1 });",
      'swarm.setInput({ x: "1", y: 0 });',
      'swarm.smooth("Thing").forEach((thing) => { thing.x = 0; });',
    ];
    const lines = (await compile(mistakes.join("\n"))).match(/^typed\.ts\(\d+/gm);
    expect(new Set(lines).size).toBe(mistakes.length);
  });
});

test("commands of every size come back once and in order, across resumes", async () => {
  const client = newClient((await dev.create("probe", ["ann"])).tokens[0]);
  const echoed: string[] = [];
  client.on("event", ({ payload }) => {
    if (echoed.push(Buffer.from(payload).toString()) % 5 === 0) client.reconnect();
  });
  await client.connect();
  const sent = [1, 1000, 1001, 65536, ...Array(26).fill(700)].map((size, i) => String(i).padEnd(size, "."));
  for (const command of sent) client.send(Buffer.from(command));
  await expect.poll(() => echoed.length).toBe(sent.length);
  expect(echoed).toEqual(sent);
  await expect.poll(() => client.stats.resumes).toBeGreaterThan(0);
  expect(client.stats).toMatchObject({ hashMismatches: 0, malformedFrames: 0, resyncs: 0 });
});

test("the page's input moves a fighter, and its prediction rests against the same wall", async () => {
  const client = newClient((await dev.create("arena", ["ann", "absent"])).tokens[0]);
  const own = new Predictor(client, {
    restore: (snapshot) => ({ ...decodeWorld(snapshot), body: decodeWorld(snapshot).fighters.get(0) }),
    step({ body, ...world }, input) {
      return {
        ...world,
        body: body && world.maze && { ...body, ...move(body, decodeInput(input), world.maze) },
      };
    },
  });
  const actual = () => client.snapshot && decodeWorld(client.snapshot).fighters.get(0);
  await client.connect();
  await expect.poll(actual).toBeDefined();
  const start = actual();
  client.setInput(encodeInput({ move: { x: 127, y: 0 }, aim: { x: 0, y: 0 }, buttons: 0 }));
  await expect.poll(() => actual()?.x).not.toBe(start?.x);
  // Both come to rest against the same wall.
  await expect
    .poll(() => own.predict()?.body?.x === actual()?.x && ((actual()?.x ?? 0) + 321) % 1024)
    .toBe(0);
});

test("a refusal reaches the app with its reason", async () => {
  const { matchId, tokens } = await dev.create("probe", ["ann", "bo"]);
  const [token = ""] = tokens;
  const [first, second] = [newClient(token), newClient(token)];
  await first.connect();
  await second.connect();
  await expect.poll(() => first.status.error?.code).toBe("replaced");

  const fields = fromBinary(TokenSchema, Buffer.from(token.slice("rally1.".length), "base64url"));
  fields.sealed.subarray(-16).reverse();
  const forged = `rally1.${Buffer.from(toBinary(TokenSchema, fields)).toString("base64url")}`;
  await expect(newClient(forged).connect()).rejects.toMatchObject({ code: "badToken" });
  await dev.call("RemoveSeat", { matchId, playerId: "ann" });
  await expect.poll(() => second.status.error?.code).toBe("seatGone");
  await dev.call("EndMatch", { matchId });
  await expect(newClient(tokens[1]).connect()).rejects.toMatchObject({ code: "matchOver" });
});

test("lockstep stays in sync across a failover, and a planted desync is repaired", async () => {
  const { matchId, tokens } = await dev.create("skirmish", ["ann", "bo"], { units: 40 });
  const [honest, broken] = tokens.map((token) => {
    const client = newClient(token);
    const player = { client, loads: 0, hashes: 0 };
    const lockstep = new Lockstep(client, {
      ...skirmish,
      load(checkpoint) {
        player.loads++;
        return skirmish.load(checkpoint);
      },
      save(state) {
        player.hashes++;
        return skirmish.save(state);
      },
    });
    return Object.assign(player, { lockstep });
  });
  if (!honest || !broken) throw new Error("the match has two seats");
  for (const { client } of [honest, broken]) {
    await client.connect();
    for (let squad = 0; squad < 5; squad++)
      client.send(Buffer.from(JSON.stringify({ squad, x: 5000, y: 5000 })));
  }
  await expect.poll(() => broken.lockstep.state).toBeDefined();
  broken.lockstep.state?.units.pop();
  await expect.poll(() => broken.loads).toBe(2);

  await expect.poll(async () => (await dev.match(matchId)).standby).toBeTruthy();
  const before = honest.client.info?.epoch ?? 0;
  await fetch(new URL("dev/kill", dev.play), { method: "POST", body: JSON.stringify({ matchId }) });
  await expect.poll(() => honest.client.info?.epoch).toBeGreaterThan(before);
  // Until the armies have met, and the server has checked what came of it.
  await expect.poll(() => honest.lockstep.state?.armies[0]?.recruits).toBeGreaterThan(40);
  const checked = honest.hashes;
  await expect.poll(() => honest.hashes).toBeGreaterThan(checked + 1);
  expect([honest.loads, broken.loads]).toEqual([1, 2]);
});
