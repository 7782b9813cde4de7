// The page that docs/clients.md shows, in a browser that may not evaluate strings.
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { launch } from "./browsers.js";
import { startDev } from "./dev-cluster.js";

async function serve(html: string) {
  const { outputFiles } = await build({
    entryPoints: ["client/ts/src/index.ts"],
    bundle: true,
    format: "esm",
    write: false,
  });
  const server = createServer(({ url }, response) => {
    const isClient = url === "/rally.js";
    response.setHeader("Content-Type", isClient ? "text/javascript" : "text/html");
    response.setHeader("Content-Security-Policy", "script-src 'self' 'unsafe-inline'");
    response.end(isClient ? outputFiles[0]?.text : html);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}/`;
}

test("the manual's page draws the swarm, and its keys move the player", async () => {
  const [dev, browser] = await Promise.all([startDev(1), launch()]);
  onTestFinished(() => browser.close().then(dev.stop));
  const html = readFileSync("docs/clients.md", "utf8").match(/```html\n(.*?)```/s)?.[1] ?? "";
  const { tokens } = await dev.create("swarm", ["ann"], { moving: 0 });
  const page = await browser.newPage();
  const problems: Error[] = [];
  page.on("pageerror", (error) => problems.push(error));
  await page.goto(`${await serve(html)}#${tokens[0]}`);

  const picture = () => page.evaluate(() => document.querySelector("canvas")?.toDataURL());
  const centre = () =>
    document.querySelector("canvas")?.getContext("2d")?.getImageData(300, 300, 1, 1).data[3];
  await expect.poll(() => page.evaluate(centre)).toBe(255);
  // The player stays in the centre and the rocks stand still, so only its own moves change the picture.
  const pictures = new Set<string | undefined>();
  for (const key of ["ArrowRight", "ArrowDown"]) await page.keyboard.down(key);
  await expect.poll(async () => pictures.add(await picture()).size).toBeGreaterThan(10);
  expect(problems).toEqual([]);
});
