import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { startProxy } from "./tls-proxy.js";

export interface Match {
  id: string;
  node: string;
  standby: string;
  epoch: number;
  seats: { playerId: string; connected: boolean; link?: { transport: string } }[];
}

interface Ready {
  api: string;
  apiKey: string;
  play: string;
  lobby: string;
  console: string;
  nodes: { name: string; pid: number; api: string }[];
}

export type DevCluster = Awaited<ReturnType<typeof startDevIn>>;

/** Runs the real `rally dev` on free loopback ports. */
export const startDev = (nodes: number, ...flags: string[]) => startDevIn({}, nodes, ...flags);

/** The same, in a game's folder, or from another of the binaries. */
export async function startDevIn({ cwd = ".", suffix = "" }, nodes: number, ...flags: string[]) {
  const state = mkdtempSync(join(tmpdir(), "rally-state-"));
  const dev = spawn(
    (process.env.E2E_RALLY ?? "rally") + suffix,
    ["dev", "--json", "--port=0", `--nodes=${nodes}`, ...flags],
    {
      cwd,
      env: { ...process.env, RALLY_DEV_STATE: state },
      stdio: ["ignore", "pipe", "inherit"],
    },
  );
  const exited = once(dev, "exit");
  const first = await createInterface(dev.stdout)[Symbol.asyncIterator]().next();
  if (first.done) throw new Error("rally dev exited before it was ready");
  const ready: Ready = JSON.parse(first.value);

  /** Calls MatchService on the first node that answers. */
  async function call<Reply>(method: string, request: object): Promise<Reply> {
    let failure = "no node answered";
    for (const { api } of ready.nodes) {
      const response = await fetch(`${api}/rally.v1.MatchService/${method}`, {
        method: "POST",
        headers: { "Content-Type": "application/json", Authorization: `Bearer ${ready.apiKey}` },
        body: JSON.stringify(request),
      }).catch(() => undefined);
      if (response?.ok) return response.json();
      if (response) failure = await response.text();
    }
    throw new Error(`${method}: ${failure}`);
  }

  return {
    ...ready,
    pid: dev.pid,
    call,
    match: async (matchId: string) => (await call<{ match: Match }>("GetMatch", { matchId })).match,
    /** The sum of one node's series of a name. */
    async metric(node: string, name: string) {
      const { api } = ready.nodes.find(({ name }) => name === node) ?? {};
      const page = await fetch(`${api}/metrics`, { headers: { Authorization: `Bearer ${ready.apiKey}` } });
      const values = (await page.text()).matchAll(new RegExp(`^${name}(?:{.*})? (\\S+)$`, "gm"));
      return Array.from(values).reduce((sum, [, value]) => sum + Number(value), 0);
    },
    async create(game: string, players: string[], params = {}) {
      const seats = players.map((playerId, team) => ({ playerId, team }));
      const made = await call<{ match: Match; seats: { token: string }[] }>("CreateMatch", {
        game,
        seats,
        params,
      });
      return { matchId: made.match.id, tokens: made.seats.map(({ token }) => token) };
    },
    async stop() {
      dev.kill("SIGINT");
      await exited;
      rmSync(state, { recursive: true });
    },
  };
}

/** Runs `rally dev` behind TLS and a path prefix. `play` is the proxy's URL, and so is every token's. */
export async function startDevBehindProxy(nodes: number, ...flags: string[]) {
  const proxy = await startProxy();
  const dev = await startDev(nodes, ...flags, "--", `--public-ws=${proxy.url.replace("https", "wss")}`);
  proxy.forwardTo(dev.play);
  return { ...dev, play: proxy.url, strays: proxy.strays, stop: () => dev.stop().finally(proxy.stop) };
}
