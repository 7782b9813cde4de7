// One story, told in order: friends around one arena match. Chromium reaches rally dev directly, and
// Firefox through TLS and a path prefix.
import type { Browser, BrowserContext, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { buttons } from "../src/arena/movement.js";
import { installProbe, lastInput, setProbe } from "./arena-probe.js";
import { type BrowserName, describeIn, launch } from "./browsers.js";
import { type DevCluster, type Match, startDev, startDevBehindProxy } from "./dev-cluster.js";
import { newWindow, outOfSight, photograph, textOf, withoutWebTransport } from "./tabs.js";

const markup = `<img src=x onerror="document.title='hacked'">`;
const annsName = "<i>Ann</i>";
const controls = ["#arena", "#scores", "#level", "#node", "#delay", "#kill", "#invite", "#chat", "#message"];

const stateOf = (page: Page) => expect.poll(() => page.getAttribute("body", "data-state"));
const chatOf = (page: Page) => page.locator("#chat .said").allTextContents();
const sentBy = (page: Page) => expect.poll(() => lastInput(page));
const focusOf = (page: Page) => page.evaluate(() => document.activeElement?.id);

async function say(page: Page, text: string) {
  await page.fill("#message", text);
  await page.press("#message", "Enter");
}

async function goOffline(page: Page) {
  await setProbe(page, { offline: true });
  await page.click("#drop");
  await textOf(page, "#overlay").toMatch(/Reconnecting\s+Attempt ([2-9]|\d\d)/);
}

/** Has the page send a line the moment that it loses its link, however briefly. */
function sayWhenDown(page: Page, text: string) {
  return page.evaluate((value) => {
    new MutationObserver((_, observer) => {
      if (document.body.dataset.state !== "reconnecting") return;
      observer.disconnect();
      Object.assign(document.querySelector("#message") ?? {}, { value });
      document.querySelector("form")?.requestSubmit();
    }).observe(document.body, { attributeFilter: ["data-state"] });
  }, text);
}

function story(browserName: BrowserName, start: (nodes: number, ...flags: string[]) => Promise<DevCluster>) {
  let dev: DevCluster & { strays?: string[] };
  let browser: Browser;
  let laptop: BrowserContext;
  let ann: Page;
  let bo: Page;
  let matchId: string;
  let invitation: string;
  const problems: string[] = [];

  async function open(url: string, window = laptop) {
    const page = await window.newPage();
    await page.addInitScript(installProbe);
    await page.goto(url);
    return page;
  }
  const guests = async () => (await dev.match(matchId)).seats.filter((seat) => /^guest-/.test(seat.playerId));
  const isProtected = () => expect.poll(async () => (await dev.match(matchId)).standby).toBeTruthy();

  /** Events are ordered, so once a later line has come, a repeat of an earlier one would have too. */
  async function expectOnceEverywhere(...lines: string[]) {
    const last = `after ${lines[0]}`;
    await say(ann, last);
    for (const page of [ann, bo]) {
      await expect
        .poll(() => chatOf(page))
        .toEqual(expect.arrayContaining([...lines, `${annsName} ${last}`]));
      const chat = await chatOf(page);
      expect(chat).toEqual([...new Set(chat)]);
      expect(await page.locator("#chat :is(.pending, .unsent)").count()).toBe(0);
    }
  }

  beforeAll(async () => {
    [dev, browser] = await Promise.all([start(3, "--config=web/e2e/long-match.yaml"), launch(browserName)]);
    laptop = await newWindow(browser, problems);
  });
  afterAll(async () => {
    await browser?.close();
    await dev?.stop();
  });
  afterEach(() => expect([...problems.splice(0), ...(dev.strays ?? [])]).toEqual([]));

  test("a tab joins as a guest with no click, and Go bots bring the match up to four over UDP", async () => {
    ann = await open(`${dev.play}?name=${encodeURIComponent(annsName)}`);
    await stateOf(ann).toBe("connected");
    matchId = (await dev.call<{ matches: Match[] }>("ListMatches", {})).matches[0]?.id ?? "";
    const links = async () =>
      (await dev.match(matchId)).seats.map((seat) => `${seat.playerId.slice(0, 4)} ${seat.link?.transport}`);
    await expect.poll(links).toEqual(["gues webtransport", "Volt udp", "Serv udp", "Rive udp"]);
    await textOf(ann, "#scores").toContain(annsName);
    await textOf(ann, "#chat").toContain("Volt (bot) joined");
    await textOf(ann, "#transport").toBe("WebTransport");
    await textOf(ann, "#rtt").toMatch(/^\d+ ms$/);
    expect(await ann.isVisible("#overlay")).toBe(false);
  });

  test("a newcomer at 1366 by 625 has the rules and every control in sight, and lies low until it begins", async () => {
    await ann.mouse.move(200, 200);
    await textOf(ann, "#round").toContain("s left");
    await textOf(ann, "#welcome").toMatch(/5 kills wins the round and a\s★.*20\s★ wins the match/);
    expect(await outOfSight(ann, ...controls, "#welcome", "#rules", "footer")).toEqual([]);
    await sentBy(ann).toEqual({ move: { x: 0, y: 0 }, aim: { x: 0, y: 0 }, buttons: 0 });
    await photograph(ann, "first-round");
  });

  test("keyboard and mouse become inputs on the wire", async () => {
    await ann.keyboard.down("d");
    await ann.mouse.down();
    await sentBy(ann).toMatchObject({ move: { x: 127, y: 0 }, buttons: buttons.fire });
    await ann.keyboard.up("d");
    await ann.mouse.up();
    await sentBy(ann).toMatchObject({ move: { x: 0, y: 0 }, buttons: 0 });
    expect(await ann.isVisible("#welcome")).toBe(false);
  });

  test("each control answers its keys, and leaves the rest to the game", async () => {
    await ann.click("#delay");
    const before = Number(await ann.inputValue("#delay"));
    await ann.keyboard.press("ArrowRight");
    await textOf(ann, "#delay-value").toBe(`+${before + 20} ms`);
    await ann.keyboard.down("a");
    await sentBy(ann).toMatchObject({ move: { x: -127, y: 0 } });
    await ann.keyboard.up("a");
    await ann.keyboard.press("Enter");
    await ann.keyboard.type("wasd e");
    expect(await ann.inputValue("#message")).toBe("wasd e");
    await ann.keyboard.press("Escape");
    expect(await focusOf(ann)).toBe("");
    await ann.focus("#invite");
    await ann.keyboard.press("Space");
    await textOf(ann, "#invite-note").toContain("joins your match");
    invitation = await ann.inputValue("#invite-link");
    await ann.keyboard.press("Escape");
  });

  test("added delay lowers the level and raises the badge", async () => {
    await ann.locator("#delay").fill("400");
    await textOf(ann, "#level").toMatch(/poor|bad/);
    expect(await ann.isVisible("#weak")).toBe(true);
    await ann.locator("#delay").fill("0");
  });

  test("the invite link seats a friend, whose phone follows them with everything in sight", async () => {
    expect(invitation).toBe(`${dev.play}?join=${matchId}`);
    const phone = await withoutWebTransport(await newWindow(browser, problems, browserName === "Chromium"));
    bo = await open(`${invitation}&name=Bo`, phone);
    await textOf(bo, "#transport").toBe("WebSocket");
    await textOf(ann, "#chat").toContain("Bo joined");
    for (const size of [
      { width: 720, height: 390 },
      { width: 390, height: 720 },
    ]) {
      await bo.setViewportSize(size);
      await setProbe(bo, { ownName: undefined });
      const inView = expect.toSatisfy((share: number) => share > 0 && share < 1);
      const readable = expect.toSatisfy((height: number) => height >= 12);
      await expect
        .poll(() => bo.evaluate(() => window.probe.ownName))
        .toEqual({ x: inView, y: inView, height: readable });
      await photograph(bo, `phone-${size.width}`);
      await goOffline(bo);
      expect(await outOfSight(bo, ...controls, "#overlay")).toEqual([]);
      await setProbe(bo, { offline: false });
      await stateOf(bo).toBe("connected");
    }
  });

  test.runIf(browserName === "Chromium")("two thumbs become inputs on the wire", async () => {
    const screen = await bo.context().newCDPSession(bo);
    const thumbs = (dy: number) => [80, 300].map((x, id) => ({ id, x, y: 200 + dy }));
    await screen.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: thumbs(0) });
    await screen.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: thumbs(60) });
    await sentBy(bo).toEqual({ move: { x: 0, y: 127 }, aim: { x: 0, y: 127 }, buttons: buttons.fire });
    await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
    await sentBy(bo).toMatchObject({ move: { x: 0, y: 0 }, buttons: 0 });
  });

  test("names and chat are text, never markup", async () => {
    await say(ann, markup);
    await expect.poll(() => chatOf(bo)).toContain(`${annsName} ${markup}`);
    expect(await bo.locator("img, i").count()).toBe(0);
  });

  test("a lost link shows as down, and chat sent meanwhile is pending, then arrives once", async () => {
    await goOffline(ann);
    await say(ann, "from the tunnel");
    await textOf(ann, "#chat .pending").toContain("from the tunnel sending");
    await textOf(ann, "#level, #rtt, #node, #standby").toBe("down\n–\n–\n–");
    await photograph(ann, "reconnecting");
    await say(bo, "where did you go");
    await setProbe(ann, { offline: false });
    await stateOf(ann).toBe("connected");
    await expectOnceEverywhere(`${annsName} from the tunnel`, "Bo where did you go");
  });

  test("a killed host is survived", async () => {
    await isProtected();
    const { node, standby } = await dev.match(matchId);
    await sayWhenDown(bo, "is anyone there");
    await ann.click("#kill");
    await textOf(ann, "#chat").toContain(`Match moved from ${node} to ${standby}`);
    await textOf(bo, "#node").toBe(standby);
    await expectOnceEverywhere("Bo is anyone there");
  });

  test("a drained host hands the match on, and a reloaded tab keeps its seat", async () => {
    await isProtected();
    const [{ node }, before] = [await dev.match(matchId), await guests()];
    await ann.click("#drain");
    await textOf(bo, "#chat").toContain(`Match moved from ${node}`);
    for (const page of [ann, bo]) {
      await page.reload();
      await textOf(page, "#chat").toContain("Back in your seat");
    }
    await say(bo, "me again");
    await expectOnceEverywhere("Bo me again");
    expect((await guests()).map((seat) => seat.playerId)).toEqual(before.map((seat) => seat.playerId));
  });

  test("a reconnect that fails marks its chat as not sent, and says why in a player's words", async () => {
    await goOffline(bo);
    await say(bo, "last words");
    await setProbe(bo, { skipMs: 600_000 });
    await textOf(bo, "#overlay").toMatch(/^Connection lost\s+The servers could not be reached/);
    await say(bo, "hello?");
    await textOf(bo, "#chat .unsent").toBe("You last words not sent\nYou hello? not sent");
    await textOf(bo, "#level").toBe("down");
    await photograph(bo, "lost");
    await bo.close();
  });

  test("each further tab is another player, and a name is only a name", async () => {
    const names = [
      ["名".repeat(50), /^名{20}$/],
      [" \u200b", /^\w+ \w+$/],
      ["Volt (bot)", /^Volt \(bot\)$/],
    ] as const;
    // Firefox takes seconds to open a tab.
    for (const [name, shown] of browserName === "Firefox" ? names.slice(0, 1) : names) {
      const before = (await guests()).map((seat) => seat.playerId);
      const tab = await open(`${dev.play}?name=${encodeURIComponent(name)}`);
      await textOf(tab, "#scores .own").toMatch(shown);
      expect(await outOfSight(tab, ...controls)).toEqual([]);
      const { seats } = await dev.match(matchId);
      expect(seats.find((seat) => seat.playerId === "Volt (bot)")?.link?.transport).toBe("udp");
      const playerId = (await guests()).find((seat) => !before.includes(seat.playerId))?.playerId;
      await dev.call("RemoveSeat", { matchId, playerId });
      await textOf(tab, "#overlay-title").toBe("You are out of this match");
      await tab.close();
    }
    await stateOf(ann).toBe("connected");
  });

  test("an ended match says why, and its invite link leads on to a new one", async () => {
    await dev.call("EndMatch", { matchId });
    await textOf(ann, "#overlay").toMatch(/^Match over\s+An operator ended it/);
    await textOf(ann, "#level, #rtt").toBe("ended\n–");
    expect(await ann.locator("#faults button:enabled, #invite:enabled").count()).toBe(0);
    await ann.goto(invitation);
    await textOf(ann, "#overlay").toMatch(/^Could not join\s+That match has ended/);
    await ann.click("#again");
    await textOf(ann, "#scores .own").toBe(annsName);
  });
}

describeIn("Chromium", () => story("Chromium", startDev));
describeIn("Firefox", () => story("Firefox", startDevBehindProxy));
