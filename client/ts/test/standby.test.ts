import { describe, expect, test } from "vitest";
import type { Transport } from "../src/index.js";
import { playing, text } from "./fake-match.js";

function protectedBy(transport: Transport, seed = 1) {
  const all = playing({}, seed, transport);
  Object.assign(all.match, { standby: "ws://b", standbyId: 7n });
  all.match.sendStatus();
  all.network.dialled.length = 0;
  return all;
}

describe.each([
  ["websocket", "ws://b"],
  ["webtransport", "https://b"],
] as const)("over %s", (transport, url) => {
  test("the standby link opens after 0.5 to 1.5 s, and is kept alive every 10 s", () => {
    const { network, match, told } = protectedBy(transport);
    network.run(500);
    expect(network.dialled).toEqual([]);
    network.run(35_000);
    expect([network.dialled, match.keepAlives.length, told]).toEqual([[url], 4, []]);
  });

  test("after a takeover, snapshots are back in one and a half round trips, with no dial", () => {
    const { network, match, client, told } = protectedBy(transport);
    network.run(2000);
    client.send(text("in flight"));
    match.takeOver();
    // The notice is repeated, and one comes after the answer.
    for (const ms of [20, 60]) network.at(network.time + ms, () => match.sendTakeover());
    network.run(60 + 34);
    expect(client.snapshot?.epoch).toBe(2);
    network.run(1000);
    expect(told).toEqual(["reconnecting 1", "resumed", "event in flight"]);
    expect([network.dialled, client.transport, client.stats.malformedFrames]).toEqual([[url], transport, 0]);
    expect(network.sockets.filter(({ closed }) => !closed)).toEqual([match.standbyLink]);
  });

  test("an heir is dialled at once, and a redirect to it waits for the notice", () => {
    const { network, match, client } = protectedBy(transport);
    match.sendStatus(true);
    network.run(200);
    match.send({ control: { redirect: { to: { ws: "ws://b", standbyId: 7n } } } });
    network.run(80);
    match.takeOver();
    network.run(100);
    expect([network.dialled, client.info?.epoch]).toEqual([[url], 2]);
  });
});

test("without the notice, a redirect to the standby is followed after 100 ms", () => {
  const { network, match, client } = protectedBy("websocket");
  network.run(2000);
  match.send({ control: { redirect: { to: { ws: "ws://b", standbyId: 7n } } } });
  Object.assign(match, { owner: "ws://b", standby: "", epoch: 2 });
  network.run(260);
  expect(client.info?.epoch).toBe(2);
});

test("a notice of an epoch that is not newer is a mere answer", () => {
  const { network, match, told } = protectedBy("websocket");
  network.run(2000);
  match.sendTakeover();
  network.run(1000);
  expect([told, match.standbyLink?.closed]).toEqual([[], false]);
});

test("a claim that is lost is repeated with the notice", () => {
  const { network, match, client } = protectedBy("webtransport");
  network.run(2000);
  match.takeOver();
  network.loss = 1;
  network.run(30);
  network.loss = 0;
  match.sendTakeover();
  network.run(70);
  expect(client.info?.epoch).toBe(2);
});

test("while the standby link works, a broken link is sought at the owner first", () => {
  const { network, match, told } = protectedBy("websocket");
  network.run(2000);
  match.link?.socket.close();
  network.run(400);
  expect([network.dialled, told]).toEqual([
    ["ws://b", "ws://a"],
    ["reconnecting 1", "resumed"],
  ]);
});

test("a standby that stops answering is given up after six tries, and dialled ever less often", () => {
  const { network, match, told } = protectedBy("websocket");
  network.run(2000);
  let tries = 0;
  Object.assign(match.standbyLink ?? {}, { onMessage: () => tries++ });
  network.listeners.delete("ws://b");
  network.run(120_000);
  expect([tries, match.standbyLink?.closed, told]).toEqual([6, true, []]);
  expect(network.dialled.length).toBeLessThan(10);
});

test("a standby that WebTransport does not reach gets a WebSocket", () => {
  const { network, match } = protectedBy("webtransport");
  network.listeners.delete("https://b");
  network.run(5000);
  expect(match.standbyLink?.url).toBe("ws://b");
});

test("the link is closed when the standby changes, and when the client stops", () => {
  const { network, match, client } = protectedBy("websocket");
  network.run(2000);
  const first = match.standbyLink;
  match.standbyId = 8n;
  match.sendStatus();
  network.run(2000);
  expect([first?.closed, match.standbyLink?.closed]).toEqual([true, false]);
  client.close();
  network.run(100);
  expect(network.sockets.filter(({ closed }) => !closed)).toEqual([]);
});
