// One story, told in order: two tabs and the console around one arena match.
// Set SCREENSHOTS to a folder to keep pictures of it.
import { join } from "node:path";
import { fromBinary } from "@bufbuild/protobuf";
import type { Browser, BrowserContextOptions, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, test } from "vitest";
import { EnvelopeSchema } from "../../client/ts/src/gen/rally/wire/v1/wire_pb.js";
import { buttons, decodeInput } from "../src/arena/movement.js";
import { launch } from "./browsers.js";
import { type DevCluster, type Match, startDev } from "./dev-cluster.js";

const markup = `<img src=x onerror="document.title='hacked'">`;
const annsName = "<i>Ann</i>";

let dev: DevCluster;
let browser: Browser;
let ann: Page;
let bo: Page;
let operator: Page;
let matchId: string;
const problems: string[] = [];

async function open(url: string, options: BrowserContextOptions = {}) {
  const page = await browser.newPage({ viewport: { width: 1000, height: 700 }, ...options });
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => problems.push(String(error.stack)));
  page.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) problems.push(`fetched ${request.url()}`);
  });
  page.on("dialog", (dialog) => dialog.accept());
  // Without a GPU, three pages at full frame rate would starve the nodes.
  await page.addInitScript(() => {
    window.requestAnimationFrame = (draw) => window.setTimeout(() => draw(performance.now()), 150);
    const { send } = WebSocket.prototype;
    WebSocket.prototype.send = function (data: Uint8Array<ArrayBuffer>) {
      document.documentElement.dataset.lastFrame = data.join();
      send.call(this, data);
    };
  });
  await page.goto(url);
  return page;
}

const textOf = (page: Page, selector: string) => expect.poll(() => page.textContent(selector));
const stateOf = (page: Page) => expect.poll(() => page.getAttribute("body", "data-state"));
const chatOf = (page: Page) => page.locator("#chat .said").allTextContents();

async function lastInput(page: Page) {
  const frame = (await page.getAttribute("html", "data-last-frame")) ?? "";
  const [input] = fromBinary(EnvelopeSchema, Uint8Array.from(frame.split(","), Number)).inputs?.data ?? [];
  return input && decodeInput(input);
}

async function photograph(page: Page, name: string) {
  if (process.env.SCREENSHOTS) await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`) });
}

async function say(page: Page, text: string) {
  await page.fill("#message", text);
  await page.press("#message", "Enter");
}

/** Has the page send a line the moment that it loses its link, however briefly. */
function sayWhileDown(page: Page, text: string) {
  return page.evaluate((value) => {
    new MutationObserver((_, observer) => {
      if (document.body.dataset.state !== "reconnecting") return;
      observer.disconnect();
      Object.assign(document.querySelector("#message") ?? {}, { value });
      document.querySelector("form")?.requestSubmit();
    }).observe(document.body, { attributeFilter: ["data-state"] });
  }, text);
}

/** Events are ordered, so once a later line has come, a repeat of an earlier one would have too. */
async function expectOnceEverywhere(...lines: string[]) {
  const last = `after ${lines[0]}`;
  await say(ann, last);
  for (const page of [ann, bo]) {
    await expect.poll(() => chatOf(page)).toContain(`${annsName} ${last}`);
    await expect.poll(() => chatOf(page)).toEqual(expect.arrayContaining(lines));
    const chat = await chatOf(page);
    expect(chat).toEqual([...new Set(chat)]);
  }
}

/** The match's owner and standby, once it is protected. */
async function hosts() {
  await expect.poll(async () => (await dev.match(matchId)).standby).toBeTruthy();
  return dev.match(matchId);
}

beforeAll(async () => {
  dev = await startDev(3, "--config=web/e2e/long-match.yaml");
  browser = await launch();
});

afterAll(async () => {
  await browser?.close();
  await dev?.stop();
});

afterEach(() => expect(problems.splice(0)).toEqual([]));

test("a tab joins with no click, and Go bots take the empty seats over UDP", async () => {
  ann = await open(`${dev.play}?name=${encodeURIComponent(annsName)}`);
  await stateOf(ann).toBe("connected");
  bo = await open(`${dev.play}?name=Bo`, {
    viewport: { width: 390, height: 800 },
    hasTouch: true,
    isMobile: true,
  });
  await stateOf(bo).toBe("connected");
  matchId = (await dev.call<{ match: Match }>("FindPlayer", { playerId: annsName })).match.id;
  const links = async () =>
    (await dev.match(matchId)).seats.map((seat) => `${seat.playerId} ${seat.link?.transport}`);
  await expect.poll(links).toEqual(expect.arrayContaining([`${annsName} ws`, "Bo ws", "Volt (bot) udp"]));
  await textOf(ann, "#scores").toMatch(/Bo.*Volt|Volt.*Bo/);
  await textOf(ann, "#rtt").toMatch(/^\d+ ms$/);
  await expect.poll(() => ann.isVisible("#overlay")).toBe(false);
});

test("keyboard, mouse and touch become inputs on the wire", async () => {
  const sent = (page: Page) => expect.poll(() => lastInput(page));
  await ann.keyboard.down("d");
  await ann.mouse.move(300, 350);
  await ann.mouse.down();
  await sent(ann).toMatchObject({ move: { x: 127, y: 0 }, buttons: buttons.fire });
  await ann.keyboard.up("d");
  await ann.mouse.up();
  await sent(ann).toMatchObject({ move: { x: 0, y: 0 }, buttons: 0 });

  const screen = await bo.context().newCDPSession(bo);
  const thumbs = (dy: number) => [80, 300].map((x, id) => ({ id, x, y: 200 + dy }));
  await screen.send("Input.dispatchTouchEvent", { type: "touchStart", touchPoints: thumbs(0) });
  await screen.send("Input.dispatchTouchEvent", { type: "touchMove", touchPoints: thumbs(60) });
  await sent(bo).toEqual({ move: { x: 0, y: 127 }, aim: { x: 0, y: 127 }, buttons: buttons.fire });
  await photograph(bo, "phone");
  await screen.send("Input.dispatchTouchEvent", { type: "touchEnd", touchPoints: [] });
  await sent(bo).toMatchObject({ move: { x: 0, y: 0 }, buttons: 0 });
});

test("names and chat are text, never markup", async () => {
  await say(ann, markup);
  await expect.poll(() => chatOf(bo)).toContain(`${annsName} ${markup}`);
  await textOf(bo, "#scores").toContain(annsName);
  expect(await bo.locator("img, i").count()).toBe(0);
});

test("a dropped link shows its attempts, and chat sent meanwhile arrives once", async () => {
  await sayWhileDown(ann, "from the tunnel");
  await ann.click("#drop");
  await ann.waitForFunction(() =>
    /Reconnecting\s+Attempt [2-9]/.test(document.querySelector("#overlay")?.textContent ?? ""),
  );
  await photograph(ann, "reconnecting");
  await say(bo, "where did you go");
  await stateOf(ann).toBe("connected");
  await expectOnceEverywhere(`${annsName} from the tunnel`, "Bo where did you go");
});

test("a killed host is survived, and the console shows the move", async () => {
  const before = await hosts();
  const survivor = dev.nodes.find(({ name }) => name === before.standby)?.api ?? "";
  operator = await open(dev.console.replace(dev.api, survivor), { viewport: { width: 1360, height: 1100 } });
  await textOf(operator, "#detail-node").toBe(before.node);
  expect(await operator.isVisible("#sign-in")).toBe(false);
  expect(operator.url()).not.toContain(dev.apiKey);

  await sayWhileDown(bo, "is anyone there");
  await ann.click("#kill");
  await textOf(ann, "#chat").toContain(`Match moved from ${before.node} to ${before.standby}`);
  await textOf(bo, "#node").not.toBe(before.node);
  await textOf(operator, "#moves").toContain(`moved from ${before.node} to ${before.standby}`);
  await textOf(operator, "#matches").toContain(before.standby);
  await expectOnceEverywhere("Bo is anyone there");
});

test("the console shows each link, and watches the match as a spectator", async () => {
  await textOf(operator, "#seats").toMatch(/<i>Ann<\/i>ws(good|fair|poor|bad)\d/);
  await textOf(operator, "#queues").toContain("arena");
  await operator.click("#watch");
  await textOf(operator, "#spectator-status").toMatch(/Watching on .*Bo \d/);
  expect(await operator.locator("i").count()).toBe(0);
  await photograph(operator, "console");
  await operator.click("#watch");
});

test("added delay lowers the level and raises the badge", async () => {
  await ann.locator("#delay").fill("400");
  await textOf(ann, "#level").toMatch(/poor|bad/);
  expect(await ann.isVisible("#weak")).toBe(true);
  await photograph(ann, "weak");
  await ann.locator("#delay").fill("0");
});

test("a drained host hands the match on, and a reloaded tab keeps its seat", async () => {
  const before = await hosts();
  await ann.click("#drain");
  await textOf(bo, "#chat").toContain(`Match moved from ${before.node}`);
  await bo.reload();
  await textOf(bo, "#chat").toContain("Back in your seat");
  await say(bo, "me again");
  await expectOnceEverywhere("Bo me again");
  await operator.close();
});

test("the console asks for the key, ends a match, pages, and drains a node", async () => {
  await bo.close();
  const [home] = dev.nodes;
  await expect.poll(async () => (await fetch(`${home?.api}/readyz`)).ok).toBe(true);
  operator = await open(`${home?.api}/console/`);
  const signIn = async (key: string) => {
    await operator.fill("#key", key);
    await operator.press("#key", "Enter");
  };
  await signIn("not the key");
  await textOf(operator, "#refused").toContain("refused");
  await signIn(dev.apiKey);

  await textOf(operator, "#detail-id").toBe(matchId);
  await operator.click("#end");
  await textOf(operator, "#results").toContain("ended by api");
  await textOf(ann, "#overlay-title").toBe("Match over");
  await ann.close();

  for (let i = 0; i < 17; i++) await dev.create("probe", ["p"]);
  const rows = () => expect.poll(() => operator.locator("#matches tr").count());
  await rows().toBe(15);
  await operator.click("#match-pages >> text=Next");
  await rows().toBe(2);

  const last = dev.nodes.at(-1)?.name ?? "";
  const card = operator.locator("#nodes article", { hasText: last });
  const [drained] = await Promise.all([
    operator.waitForResponse("**/DrainNode"),
    card.getByText("Drain").click(),
  ]);
  expect((await drained.json()).nodes).toContainEqual(
    expect.objectContaining({ name: last, draining: true }),
  );
});
