// The client in real browsers, on each transport. The nodes change their certificate every second.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { fromBinary } from "@bufbuild/protobuf";
import { build } from "esbuild";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { TokenSchema } from "../../client/ts/src/gen/rally/wire/v1/token_pb.js";
import { describeIn, launch } from "./browsers.js";
import { type DevCluster, startDev } from "./dev-cluster.js";
import { hangingPath, udpPath } from "./paths.js";
import type { Player } from "./player.js";
import { firefoxNotes } from "./tabs.js";

let dev: DevCluster;
let pageUrl: string;

beforeAll(async () => {
  dev = await startDev(3, "--", "--webtransport-rotation=1s");
  const { outputFiles } = await build({
    entryPoints: ["web/e2e/player.ts"],
    alias: { "@rally/client": "./client/ts/src/index.ts" },
    bundle: true,
    write: false,
  });
  const server = createServer((_, response) => {
    response.setHeader("Content-Type", "text/html").end(`<script>${outputFiles[0]?.text}</script>`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  pageUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
  return () => dev.stop().finally(() => server.close());
});

async function newSeat(game = "probe") {
  const { matchId, tokens } = await dev.create(game, ["ann"]);
  const [token = ""] = tokens;
  const { endpoints, certificateHashes } = fromBinary(TokenSchema, Buffer.from(token.slice(7), "base64url"));
  const hashes = certificateHashes.map((hash) => Buffer.from(hash).toString("hex"));
  return {
    matchId,
    token,
    hashes,
    ws: endpoints[0]?.ws ?? "",
    fast: endpoints[0]?.addresses[0]?.address ?? "",
  };
}

/** Waits until the nodes present no certificate that has one of these hashes. */
async function outlive(hashes: string[]) {
  const stillListed = async () => {
    const fresh = await newSeat();
    await dev.call("EndMatch", { matchId: fresh.matchId });
    return fresh.hashes.some((hash) => hashes.includes(hash));
  };
  await expect.poll(stillListed, { interval: 500 }).toBe(false);
}

for (const name of ["Chromium", "Firefox"] as const) {
  describeIn(name, () => {
    let browser: Browser;
    let page: Page;
    const problems: string[] = [];

    const join = (token: string, detours = {}) =>
      page.evaluate(([token, detours]) => window.join(token, detours), [token, detours] as const);
    const send = (count: number, size: number) =>
      page.evaluate(([count, size]) => window.player.send(count, size), [count, size] as const);
    const plays = (standing: Partial<Player["standing"]>) =>
      expect
        .poll(() => page.evaluate(() => window.player.standing))
        .toMatchObject({ state: "connected", echoedAll: true, faults: 0, ...standing });

    beforeAll(async () => {
      browser = await launch(name);
      // Not newWindow, which overlooks bad certificates.
      page = await browser.newPage();
      page.on("pageerror", ({ message }) => firefoxNotes.test(message) || problems.push(message));
      await page.goto(pageUrl);
    });
    afterAll(() => browser?.close());
    afterEach(async () => {
      const matchId = await page.evaluate(() => window.player.client.info?.matchId);
      await dev.call("EndMatch", { matchId });
      expect(problems.splice(0)).toEqual([]);
    });

    test("it plays over WebTransport through certificate rotations and a kill, and leaves", async () => {
      const { matchId, token, hashes } = await newSeat();
      await join(token);
      await plays({ transport: "webtransport" });
      await send(3, 65_536);
      await outlive(hashes);
      await page.evaluate(() => window.player.client.reconnect());
      await plays({ transport: "webtransport" });

      await expect.poll(async () => (await dev.match(matchId)).standby).toBeTruthy();
      const { standby } = await dev.match(matchId);
      await expect.poll(() => dev.metric(standby, "rally_standby_links")).toBeGreaterThan(0);
      const used = await dev.metric(standby, "rally_standby_links_used_total");
      await send(20, 500);
      await fetch(new URL("dev/kill", dev.play), { method: "POST", body: JSON.stringify({ matchId }) });
      await send(20, 500);
      await plays({ transport: "webtransport", node: standby });
      expect(await dev.metric(standby, "rally_standby_links_used_total")).toBe(used + 1);

      await page.evaluate(() => window.player.client.leave());
      await expect.poll(async () => (await dev.match(matchId)).seats ?? [], { timeout: 20_000 }).toEqual([]);
    });

    test("it joins over WebSocket where UDP is blocked, moves up when it can, and falls back again", async () => {
      const { token, fast } = await newSeat();
      const path = await udpPath(fast);
      path.mtu = 0;
      await join(token, { [fast]: path.url });
      await send(5, 2000);
      await plays({ transport: "websocket" });
      await expect.poll(() => path.dropped).toBeGreaterThan(0);

      path.mtu = Infinity;
      await plays({ transport: "webtransport" });
      path.mtu = 0;
      await send(5, 2000);
      await plays({ transport: "websocket" });
    });

    test.runIf(name === "Chromium")(
      "it plays on when the path starts to drop payloads over 972 bytes",
      async () => {
        const { token, fast } = await newSeat();
        const path = await udpPath(fast);
        await join(token, { [fast]: path.url });
        await plays({ transport: "webtransport" });
        path.mtu = 972;
        await send(1, 3000);
        await plays({ transport: "websocket" });
      },
    );

    test("a socket that hangs does not hold back the next to its address", async () => {
      const { token, ws, fast } = await newSeat();
      const blocked = Object.assign(await udpPath(fast), { mtu: 0 });
      await join(token, { [ws]: await hangingPath(ws), [fast]: blocked.url });
      // Held back, it would open only when the first timed out, and the client would have dialled a third by then.
      expect(await page.evaluate(() => window.player.dialsBeforeOpen)).toBe(2);
      await plays({ transport: "websocket" });
    });
  });
}
