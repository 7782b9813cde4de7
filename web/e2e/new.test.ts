// From an empty folder to friends in their browsers: rally new, and its page under rally dev --watch.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { BrowserContext, Page } from "playwright-core";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { type BrowserName, describeIn, launch } from "./browsers.js";
import { type DevCluster, type Match, startDevIn } from "./dev-cluster.js";
import { newWindow, outOfSight, photograph, textOf, withoutWebTransport } from "./tabs.js";
import { startProxy } from "./tls-proxy.js";

const folder = mkdtempSync(join(tmpdir(), "My Game "));
let dev: DevCluster;

beforeAll(async () => {
  execFileSync(process.env.E2E_RALLY ?? "rally", ["new", "."], { cwd: folder });
  dev = await startDevIn({ cwd: folder }, 2, "--watch");
});

afterAll(() => dev?.stop().finally(() => rmSync(folder, { recursive: true })));

/** Saves as editors do, by renaming. */
function edit(file: string, from: RegExp, to: string): void {
  const text = readFileSync(join(folder, file), "utf8");
  expect(text).toMatch(from);
  writeFileSync(join(folder, ".saving"), text.replace(from, to));
  renameSync(join(folder, ".saving"), join(folder, file));
}

async function openWindows(name: BrowserName) {
  const browser = await launch(name);
  const problems: string[] = [];
  onTestFinished(async () => {
    await browser.close();
    expect(problems).toEqual([]);
  });
  return { desk: await newWindow(browser, problems), phone: await newWindow(browser, problems, true) };
}

async function open(window: BrowserContext, url: string, name?: string): Promise<Page> {
  const page = await window.newPage();
  await page.goto(url);
  if (name) await page.fill("#name", name);
  return page;
}

const names = (page: Page) =>
  expect.poll(async () => (await page.locator("#scores span").allTextContents()).sort());
const isLinked = (page: Page) => textOf(page, "#link").toMatch(/^\d+ ms/);

async function roomOf(code: string | null): Promise<Match> {
  const { matches } = await dev.call<{ matches: (Match & { roomCode: string })[] }>("ListMatches", {});
  const room = matches.find(({ roomCode }) => roomCode === code);
  if (!room) throw new Error(`there is no room ${code}`);
  return room;
}

/** Roams the field until the player's own score reaches a number. */
async function playUntil(page: Page, points: number): Promise<void> {
  const keys = ["ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight"];
  const score = page.locator("#scores li", { hasText: "(you)" }).locator("b");
  let turn = 0;
  const roam = async () => {
    for (const key of keys) await page.keyboard.up(key);
    // The second key turns more slowly than the first, so that the path does not repeat.
    for (const index of [++turn, Math.floor(turn / 3) + 1]) await page.keyboard.down(keys[index % 4] ?? "");
    await page.keyboard.press("Space");
    return Number(await score.textContent());
  };
  await expect.poll(roam, { interval: 700, timeout: 120_000 }).toBeGreaterThanOrEqual(points);
}

describeIn("Chromium", () => {
  test("two tabs meet by a code, and play on in that match when a rule is edited", async () => {
    const { desk } = await openWindows("Chromium");
    const ann = await open(desk, dev.play, "Ann");
    await photograph(ann, "starter-menu");
    await ann.click("#create");
    await isLinked(ann);
    const code = await ann.textContent("#code");
    const bob = await open(desk, dev.play, "<b>Bob</b>");
    await bob.fill("#typed", "bbb bbb");
    await bob.click("#join button");
    await textOf(bob, "#message").toMatch(/no such room/i);
    await bob.fill("#typed", `${code} `.toLowerCase());
    await bob.click("#join button");
    await names(ann).toEqual(["<b>Bob</b>", "Ann (you)"]);
    await expect
      .poll(async () => (await roomOf(code)).seats.filter((seat) => seat.connected))
      .toHaveLength(2);
    const before = await roomOf(code);
    for (const page of [ann, bob]) await page.evaluate(() => document.body.classList.add("never-reloaded"));

    edit("game.go", /gemValue +=/, "gemValue = oops +");
    for (const page of [ann, bob]) await textOf(page, "#rally-dev").toMatch(/game\.go:\d+.*undefined: oops/);
    await photograph(ann, "starter-error");
    await isLinked(ann);

    edit("game.go", /oops \+ 1(.*\twinner string)/s, "1000$1\n\tmood int");
    for (const page of [ann, bob]) await textOf(page, "#rule").toBe("A gem is worth 1000.");
    await Promise.all([playUntil(ann, 900), playUntil(bob, 900)]);
    await photograph(ann, "starter-game");
    for (const page of [ann, bob]) expect(await page.locator(".never-reloaded").count()).toBe(1);
    const seatsOf = ({ id, seats }: Match) => [
      id,
      seats.map(({ playerId, connected }) => [playerId, connected]),
    ];
    await expect.poll(async () => seatsOf(await roomOf(code))).toEqual(seatsOf(before));

    edit("web/index.html", /<title>Gems/, "<title>Jewels");
    for (const page of [ann, bob]) await expect.poll(() => page.title()).toBe("Jewels");
    await names(bob).toEqual(["<b>Bob</b> (you)", "Ann"]);
    await expect.poll(async () => seatsOf(await roomOf(code))).toEqual(seatsOf(before));

    // A tab that another opens starts with a copy of its storage, as a duplicated one does.
    const [copy] = await Promise.all([
      desk.waitForEvent("page"),
      ann.evaluate(() => void window.open(location.href)),
    ]);
    await expect.poll(() => copy.locator("#scores li").count()).toBe(3);
    await isLinked(ann);

    edit("game.go", /mood int/, "mood string");
    await textOf(ann, "#rally-dev").toMatch(/started again.*mood/s);
  });
});

for (const browser of ["Chromium", "Firefox"] as const) {
  describeIn(browser, () => {
    test("a desk and a phone play behind TLS and a path prefix, with no flag", async () => {
      const [proxy, { desk, phone }] = await Promise.all([startProxy(), openWindows(browser)]);
      onTestFinished(proxy.stop);
      proxy.forwardTo(dev.play);
      // Browsers refuse plain sockets to a page on HTTPS, but for those to loopback. So only the proxy is left to play through.
      await phone.addInitScript(() => {
        window.WebSocket = class extends WebSocket {
          constructor(url: string | URL) {
            if (String(url).startsWith("ws:")) throw new Error("mixed content");
            super(url);
          }
        };
      });
      const cat = await open(await withoutWebTransport(phone), proxy.url, "Cat");
      await photograph(cat, "starter-phone-menu");
      await cat.click("#create");
      await isLinked(cat);
      const invite = (await cat.getAttribute("#invite", "href")) ?? "";
      expect(invite).toBe(`${proxy.url}#${await cat.textContent("#code")}`);
      const friend = await open(desk, invite);
      await textOf(friend, "#message").toContain("Type your name");
      await friend.click("#join button");
      await names(friend).toEqual(["Cat", "Player 2 (you)"]);
      await textOf(cat, "#link").toMatch(/WebSocket$/);
      await textOf(friend, "#link").toMatch(/WebTransport$/);
      expect(await outOfSight(cat, "canvas", "#leave", "#invite", "#scores")).toEqual([]);
      expect(await outOfSight(friend, "canvas", "#leave", "#invite", "#scores")).toEqual([]);
      await photograph(cat, "starter-phone");

      await friend.click("#leave");
      await names(cat).toEqual(["Cat (you)"]);
      await friend.fill("#name", browser);
      await friend.click("#play");
      await names(friend).toContain(`${browser} (you)`);
      await friend.reload();
      await names(friend).toContain(`${browser} (you)`);
      expect(proxy.strays).toEqual([]);
    });
  });
}
