// Two bots on the TypeScript client play one match, and fail if a promise to them is broken.
// e2e/release_test.go bundles this with the released client or the current one.
//
//   node bots.mjs probe|skirmish SECONDS
//
// Like `rally load --json`, it reads RALLY_API and RALLY_API_KEY, stops early on SIGINT, and prints a report.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, Lockstep, webPlatform } from "@rally/client";
import WebSocket from "ws";
import { skirmish } from "../web/e2e/skirmish.js";

const [game, seconds] = process.argv.slice(2);
// Less than the test waits, so that it can show what was missing.
const patienceMs = 45_000;

async function call<Reply>(method: string, request: object): Promise<Reply> {
  const response = await fetch(`${process.env.RALLY_API?.split(",")[0]}/rally.v1.MatchService/${method}`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${process.env.RALLY_API_KEY}` },
    body: JSON.stringify(request),
  });
  const body = await response.text();
  assert(response.ok, `${method}: ${body}`);
  return JSON.parse(body);
}

async function until(what: string, holds: () => boolean): Promise<void> {
  for (const deadline = Date.now() + patienceMs; !holds(); await sleep(20)) {
    assert(Date.now() < deadline, `timed out waiting for ${what}`);
  }
}

interface Bot {
  /** Sends what a player does at the given step, which counts from 1. */
  act(step: number): void;
  /** Waits for what the steps so far must lead to. */
  settle(steps: number): Promise<void>;
}

/** Probe sends each command back to everyone, so a bot sees both bots' steps, and each in order. */
function probeBot(client: Client): Bot {
  const seen = [0, 0];
  client.on("event", ({ payload }) => {
    const [seat, step]: [number, number] = JSON.parse(Buffer.from(payload).toString());
    assert.equal(step, (seen[seat] ?? 0) + 1, "a command was lost, repeated or reordered");
    seen[seat] = step;
  });
  return {
    act(step) {
      client.setInput(new Uint8Array(8).fill(step));
      client.send(Buffer.from(JSON.stringify([client.info?.seat, step])));
    },
    async settle(steps) {
      await until("the last commands", () => seen.every((step) => step === steps));
      await until("snapshots and inputs", () => client.stats.snapshots > 10 && client.stats.inputsSent > 10);
    },
  };
}

/** The server answers a wrong hash with another checkpoint. */
function skirmishBot(client: Client): Bot {
  let [checkpoints, hashes] = [0, 0];
  new Lockstep(client, {
    ...skirmish,
    load(checkpoint) {
      checkpoints++;
      return skirmish.load(checkpoint);
    },
    save(state) {
      hashes++;
      return skirmish.save(state);
    },
  });
  return {
    act: (step) => client.send(Buffer.from(JSON.stringify({ squad: step % 5, x: 5000, y: 5000 }))),
    async settle() {
      await until("a hash to be checked", () => hashes >= 2);
      assert.equal(checkpoints, 1, "the game went out of step with the server's");
    },
  };
}

const created = await call<{ match: { id: string }; seats: { token: string }[] }>("CreateMatch", {
  game,
  seats: ["ann", "bob"].map((playerId, team) => ({ playerId, team })),
});
const clients = created.seats.map(({ token }) => new Client(token, { platform: webPlatform(WebSocket) }));
const bots = clients.map(game === "probe" ? probeBot : skirmishBot);
for (const client of clients) client.on("status", ({ error }) => assert.ifError(error));
await Promise.all(clients.map((client) => client.connect()));

let [steps, end] = [0, Date.now() + 1000 * Number(seconds)];
process.once("SIGINT", () => {
  end = 0;
});
for (; Date.now() < end; await sleep(50)) {
  steps++;
  for (const bot of bots) bot.act(steps);
}
for (const bot of bots) await bot.settle(steps);

type Ended = { match: { result: { reason: string; data: object } } };
const { result } = (await call<Ended>("EndMatch", { matchId: created.match.id })).match;
assert.equal(result.reason, "END_REASON_ENDED_BY_API");
if (game === "probe") assert.deepEqual(result.data, { commands: { ann: steps, bob: steps } });
await until("the end of the match", () => clients.every(({ status }) => status.state === "closed"));
for (const { stats } of clients) assert.equal(stats.hashMismatches + stats.malformedFrames, 0);

const resyncs = clients.reduce((sum, { stats }) => sum + stats.resyncs, 0);
const resumes = clients.reduce((sum, { stats }) => sum + stats.resumes, 0);
console.log(JSON.stringify({ commands_sent: 2 * steps, resyncs, resumes }));
