// An operator's day, told in order, with the console behind TLS and a path prefix.
import { Client, type GameTypes, TypedClient, webPlatform } from "@rally/client";
import type { Browser, Page } from "playwright-core";
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import WebSocket from "ws";
import { launch } from "./browsers.js";
import { type DevCluster, type Match, startDev, startDevIn } from "./dev-cluster.js";
import { newWindow, outOfSight, photograph, textOf } from "./tabs.js";
import { startProxy, type TlsProxy } from "./tls-proxy.js";

interface Requests extends GameTypes {
  commands: { Ready: object; Dig: { where: string } };
  replies: { Ready: object; Dig: { gold: number } };
}

const readKey = "r".repeat(32);
const longId = (middle: string) => `<i>steam</i>:${"7".repeat(50)}${middle}${"7".repeat(50)}`;
const [ann, bob] = [longId("a"), longId("b")];

let dev: DevCluster;
let proxy: TlsProxy;
let browser: Browser;
let page: Page;
/** A game of cards between ann and bob. */
let table: Awaited<ReturnType<DevCluster["create"]>>;
/** The matches that wait for a player. */
let waiting: string[];
const problems: string[] = [];
const questions: string[] = [];
let agree = true;

const rows = () => expect.poll(() => page.locator("#matches tr").count());
const figure = (name: string) => `.overview dl > div:has(dt:text-is("${name}")) dd`;
const nodeCard = (name: string) => `#nodes article:has(strong:text-is("${name}"))`;
const show = (fragment: string) => page.goto(`${proxy.url}console/#${fragment}`);
const endAll = (ids: string[]) => Promise.all(ids.map((matchId) => dev.call("EndMatch", { matchId })));

async function enter(field: string, text: string) {
  await page.fill(field, text);
  await page.press(field, "Enter");
}

async function join(token = "") {
  const client = new TypedClient<Requests>(token, { platform: webPlatform(WebSocket) });
  onTestFinished(() => client.close());
  await client.connect();
  return client;
}

/** Stops a process, and gives the function that lets it go on. */
function freeze(pid = Number.NaN) {
  process.kill(pid, "SIGSTOP");
  const thaw = () => void process.kill(pid, "SIGCONT");
  onTestFinished(thaw);
  return thaw;
}

/** Makes matches that wait for their one player for as long as the tests take. */
async function crowd(size: number) {
  const ids: string[] = [];
  while (ids.length < size) {
    const request = { game: "cards", seats: [{ playerId: `player-${ids.length}` }] };
    // On a busy machine, nodes refuse new matches now and then.
    const made = await vi.waitFor(() => dev.call<{ match: Match }>("CreateMatch", request), 60_000);
    ids.push(made.match.id);
  }
  return ids;
}

beforeAll(async () => {
  [dev, proxy, browser] = await Promise.all([
    startDevIn({ suffix: "-mine" }, 3, "--", `--read-key=${readKey}`),
    startProxy(),
    launch(),
  ]);
  proxy.forwardTo(dev.api);
  const window = await newWindow(browser, problems);
  await window.grantPermissions(["clipboard-read", "clipboard-write"]);
  page = await window.newPage();
  page.on("dialog", (dialog) => {
    questions.push(dialog.message());
    return agree ? dialog.accept() : dialog.dismiss();
  });
});

afterAll(async () => {
  await browser?.close();
  proxy?.stop();
  await dev?.stop();
});

afterEach(() => expect([...problems.splice(0), ...proxy.strays]).toEqual([]));

test("the way to the console stays within the prefix, and a bad key is said to be refused", async () => {
  for (const path of ["console", ""]) {
    await page.goto(proxy.url + path);
    expect(page.url()).toBe(`${proxy.url}console/`);
  }
  await enter("#key", `“${dev.apiKey}”`);
  await textOf(page, "#refused").toMatch(/^That key was refused\. .*U\+201C/);
  await enter("#key", "not the key");
  await textOf(page, "#refused").toBe("That key was refused.");
});

test("with a read key, buttons are off and say why", async () => {
  const { matchId } = await dev.create("arena", ["ann"]);
  await enter("#key", ` ${readKey} `);
  await textOf(page, `${nodeCard("node-1")} .action`).toContain("needs a key with the operate scope");
  expect(await page.locator("#nodes button:enabled").count()).toBe(0);
  await page.click(`#matches >> text=${matchId}`);
  await textOf(page, "#match .action small").toMatch(
    /^(needs a key with the allocate or operate scope\n?){2}$/,
  );
  expect(await page.locator("#match .action button:enabled").count()).toBe(0);
  await endAll([matchId]);
});

test("a link signs in and opens a match, whose links are shown, and which can be watched and ended", async () => {
  const { matchId, tokens } = await dev.create("arena", ["<i>Ann</i>", "Bo"]);
  const player = new Client(tokens[0] ?? "", { platform: webPlatform(WebSocket) });
  onTestFinished(() => player.close());
  await player.connect();
  await show(`match=${matchId}&key=${dev.apiKey}`);
  await textOf(page, ".seats tbody").toMatch(/<i>Ann<\/i>\s+0\s+ws, \w+\s+\d.*Bo\s+1\s+away\s+–\s+–\s+–/s);
  await textOf(page, "#scopes").toBe("Key: read, allocate, operate");
  expect(page.url()).toBe(`${proxy.url}console/#match=${matchId}`);
  await page.click("button:text-is('Watch')");
  await textOf(page, ".spectator").toMatch(/Watching on .*<i>Ann<\/i> 0/);
  expect(await page.locator("i").count()).toBe(0);
  await photograph(page, "console-match");
  player.close();
  await textOf(page, ".seats tbody").toMatch(/<\/i>\s+0\s+away\s+–\s+–\s+–/);
  await page.click("text=End match");
  await textOf(page, ".result").toContain("ended by api");
});

test("labels, the lock and round reports are shown, and long ids can be told apart and copied", async () => {
  table = await dev.create("cards", [ann, bob]);
  const players = await Promise.all(table.tokens.map(join));
  await Promise.all(players.map((player) => player.request("Ready", {})));
  await show("label=phase%3Dplaying");
  await textOf(page, "#matches").toMatch(new RegExp(`^${table.matchId}.*running.*locked`, "s"));
  await page.click("#matches a");
  await textOf(page, figure("Labels")).toBe("phase=playing");
  await textOf(page, figure("Seats")).toContain("locked by the game");
  await textOf(page, ".seats .id").toBe(`${ann}\n${bob}`);
  const isCutShort = (cell: Element) => cell.scrollWidth > cell.clientWidth;
  expect(await page.locator(".seats td").first().evaluate(isCutShort)).toBe(false);
  await page.locator(".seats .copy").last().click();
  await expect.poll(() => page.evaluate(() => navigator.clipboard.readText())).toBe(bob);
  await players[1]?.leave();
  await page.click(".reports summary");
  await textOf(page, ".reports").toContain(`"winner": "${ann}"`);
  await photograph(page, "console-cards");
  await endAll([table.matchId]);
});

test("a room shows its code, and a parked match is said to be parked", async () => {
  const post = async (method: string, request: object, session = "") => {
    const headers = { "Content-Type": "application/json", Authorization: `Bearer ${session}` };
    const url = `${dev.play}rally.v1.LobbyService/${method}`;
    return (await fetch(url, { method: "POST", headers, body: JSON.stringify(request) })).json();
  };
  const { code, matchId, token } = await post(
    "CreateRoom",
    { queue: "cards" },
    (await post("SignIn", {})).session,
  );
  (await join(token)).close();
  await show(`match=${matchId}`);
  await textOf(page, figure("Room code")).toBe(code);
  await textOf(page, ".overview .figures").toMatch(/State\s+parked\s+Owner\s+–\s+Standby\s+–/);
  await endAll([matchId]);
});

test("among 250 matches, a player's id finds theirs, running or ended, and a result opens whole", async () => {
  const ids = await crowd(250);
  waiting = ids;
  await show("");
  await rows().toBe(15);
  await photograph(page, "console");
  await enter("[name=search]", " player-249 ");
  await textOf(page, "#matches .id").toBe(ids[249]);
  await enter("[name=search]", ids[100] ?? "");
  await textOf(page, "#matches .id").toBe(ids[100]);
  await enter("[name=game]", "arena");
  await enter("[name=search]", "player-1");
  await textOf(page, "#match-section .note").toBe("No match fits these filters.");

  await show("");
  await enter("[name=search]", ann);
  await textOf(page, "#matches").toMatch(new RegExp(`^${table.matchId}.*ended`, "s"));
  await page.click("#matches a");
  await page.reload();
  await textOf(page, ".result pre").toBe(JSON.stringify({ wins: { [ann]: 1 } }, null, 2));
  await textOf(page, ".reports summary").toMatch(/^Report 1/);
  await page.goBack();
  await expect.poll(() => page.inputValue("[name=search]")).toBe(ann);
  await show("match=nothing");
  await textOf(page, "#match .note").toContain("There is no match with this id");
});

test("a complaint leads from a player's id to the call that failed, and to the state at that tick", async () => {
  const { matchId, tokens } = await dev.create("mine", ["goldie", "goldie2"]);
  const [goldie, other] = await Promise.all(tokens.map(join));
  await show(`match=${matchId}&tick=latest`);
  await textOf(page, ".inspector tbody").toMatch(/^0\s+Purse\s+some\s+{"gold":0}/);
  await goldie?.request("Dig", { where: "<i>the river</i>\u202e" });
  await textOf(page, ".inspector tbody").toMatch(/^0\s+Purse\s+some\s+{"gold":40}/);
  await other?.request("Dig", { where: "the hill" });
  await goldie?.leave();
  const story = async () => JSON.stringify(await dev.call("GetMatchTimeline", { matchId }));
  await expect.poll(story).toContain("the vault is shut");
  await endAll([matchId]);
  await expect.poll(story).toContain("KIND_END");

  await show("");
  await enter("[name=search]", "goldie");
  await textOf(page, "#matches").toMatch(new RegExp(`^${matchId}\\s+mine\\s+ended[^\\n]*$`));
  await page.click("#matches a");
  await textOf(page, ".timeline td:nth-child(2)").toBe("move\nseat\njoin\nlog\nleave\ncall\nanswer\nend");
  await textOf(page, ".timeline tbody").toContain("struck gold at <i>the river</i>\\u{202e}");
  await textOf(page, ".timeline tr[data-tone=bad]").toMatch(/answer.*bank.*the vault is shut/s);
  const call = page.locator(".timeline tr:has(td:text-is('call')) button");
  const tick = Number(await call.innerText());
  await call.click();
  await textOf(page, ".inspector h2").toMatch(new RegExp(`at tick ${tick}$`, "i"));
  await textOf(page, ".inspector tbody").toMatch(/{"gold":0}.*{"gold":40}/s);
  await page.press(".inspector [type=range]", "ArrowLeft");
  await textOf(page, ".inspector tbody").toMatch(/{"gold":40}.*{"gold":40}/s);
  await page.check(".timeline >> text=Commands");
  await textOf(page, ".timeline tbody").toMatch(/reply\s+goldie\s+Dig\s+{"gold":40}/);
  expect(await page.locator("i").count()).toBe(0);
  await page.setViewportSize({ width: 1280, height: 900 });
  await photograph(page, "console-complaint");

  const reader = await page.context().newPage();
  await reader.goto(`${page.url()}&key=${readKey}`);
  await textOf(reader, ".inspector").toMatch(
    new RegExp(`at tick ${tick - 1}\\s.*needs a key with the operate`, "is"),
  );
  await textOf(reader, ".inspector tbody").toMatch(/^1\s+Purse\s+all\s+{"gold":40}$/);
  await textOf(reader, ".timeline").toMatch(/need a key with the operate scope.*the vault is shut/s);
  await reader.close();
});

test("when the last page empties, the one before it is shown", async () => {
  await endAll(waiting.slice(16));
  await show("");
  await page.click("#match-pages >> text=Next");
  await rows().toBe(1);
  await endAll([await page.innerText("#matches a")]);
  await rows().toBe(15);
  expect(await page.innerText("#match-section .note")).toBe("");
});

test("a frozen node is not said to serve, nor a match to run whose owner and standby are both silent", async () => {
  const elsewhere = ({ node, standby }: Match) => standby && ![node, standby].includes("node-1");
  let match: Match | undefined;
  while (!match || !elsewhere(match)) {
    const { matchId } = await dev.create("probe", ["p"]);
    await expect.poll(async () => (await dev.match(matchId)).standby).toBeTruthy();
    match = await dev.match(matchId);
  }
  await show(`search=${match.id}`);
  await textOf(page, nodeCard(match.node)).toMatch(/serving.*CPU\s+\d+%/s);
  await show("game=probe");
  for (const { pid } of dev.nodes.slice(1)) freeze(pid);
  await textOf(page, nodeCard(match.node)).toMatch(/not answering.*CPU\s+–/s);
  await textOf(page, `#matches tr:has-text("${match.id}")`).toMatch(/not answering|unreachable/);
  await photograph(page, "console-frozen");
  await show(`match=${match.id}`);
  await textOf(page, figure("State")).toBe("unreachable");
  await textOf(page, ".seats tbody").toContain("unknown");
});

test("while etcd is down nothing false is claimed, and notices are in view on a scrolled page", async () => {
  const [matchId] = await crowd(1);
  await show("game=none");
  await textOf(page, "#match-section .note").toBe("No match fits these filters.");
  const other = await page.context().newPage();
  other.on("dialog", (dialog) => dialog.accept());
  await other.setViewportSize({ width: 500, height: 300 });
  await other.goto(`${proxy.url}console/#match=${matchId}&key=${dev.apiKey}`);
  await textOf(other, "#health").toBe("● Live");

  // The process of rally dev is the one that holds etcd.
  const thaw = freeze(dev.pid);
  await textOf(page, "#health").toBe("Out of date: etcd does not answer");
  await textOf(page, "#match-section .note").toContain("cannot be read just now");
  await photograph(page, "console-etcd");
  await other.click("text=End match");
  await other.evaluate(() => scrollTo(0, document.body.scrollHeight));
  await textOf(other, "#notices").toContain(`Could not end match ${matchId}: `);
  expect(await other.evaluate(() => scrollY)).toBeGreaterThan(0);
  expect(await outOfSight(other, "#notices li", "#health")).toEqual([]);
  await other.click("text=Dismiss");
  await textOf(other, "#notices").toBe("");
  await other.close();
  thaw();
  await textOf(page, "#health").toBe("● Live");
});

test("draining promises a move while there is a node to move to, and warns of the last", async () => {
  await textOf(page, "#nodes .state").toBe("serving\nserving\nserving");
  await page.click(`${nodeCard("node-3")} button`);
  await textOf(page, "#notices").toContain("node-3 is draining");
  expect(questions.at(-1)).toContain("Its matches move to other nodes");

  const alone = await startDev(1);
  onTestFinished(alone.stop);
  await alone.create("probe", ["p"]);
  await page.goto(alone.console);
  agree = false;
  await page.click("#nodes button");
  await expect.poll(() => questions.at(-1)).toMatch(/^Warning: node-1 is the last node.*1 match will END/);
});
