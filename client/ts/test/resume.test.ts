import { expect, test } from "vitest";
import { EnvelopeSchema } from "../src/gen/rally/wire/v1/wire_pb.js";
import { playing, text } from "./fake-match.js";
import { encode } from "./protobuf.js";

test("a resume names the last snapshot and exactly the pending commands", () => {
  const { network, match, client, events } = playing();
  for (let i = 1; i <= 10; i++) client.send(text(String(i)));
  network.run(1000);
  match.commits = false;
  client.send(text("11"));
  client.send(text("12"));
  network.run(100);
  network.cut();
  network.run(30);
  const last = BigInt(client.snapshot?.tick ?? 0);
  network.run(500);
  const resume = match.heard.find(({ control }) => control?.resume)?.control?.resume;
  expect(resume).toMatchObject({ firstPending: 11n, pendingCount: 2, position: 10n, snapshotTick: last });
  expect(resume?.generation).toBe(2n);
  match.commits = true;
  network.run(500);
  expect(events.slice(9)).toEqual(["10", "11", "12"]);
});

test("the app sees resumed first, then each missed event once", () => {
  const { network, match, client, told } = playing();
  network.cut();
  match.emit(text("a"));
  match.emit(text("b"));
  client.send(text("c"));
  network.run(1000);
  expect(told).toEqual(["reconnecting 1", "resumed", "event a", "event b", "event c"]);
});

test("with a limit of two attempts the third drop in a row fails, and success resets the count", () => {
  const { network, client, told } = playing({ maxAttempts: 2 });
  for (let i = 0; i < 3; i++) {
    network.cut();
    network.run(1000);
    expect(told.splice(0)).toEqual(["reconnecting 1", "resumed"]);
  }
  network.listeners.clear();
  network.cut();
  network.run(1000);
  expect(told).toEqual(["reconnecting 1", "reconnecting 2", "failed"]);
  expect(client.status.error?.code).toBe("unreachable");
});

test("attempts are at most 500 ms apart, for as long as the seat is held", () => {
  const { network, client } = playing();
  const times: number[] = [];
  client.on("status", () => times.push(network.time));
  network.listeners.clear();
  network.cut();
  network.run(29_000);
  expect(client.status.state).toBe("reconnecting");
  expect(Math.max(...times.slice(1).map((time, i) => time - (times[i] ?? 0)))).toBeLessThanOrEqual(500);
  network.run(2000);
  expect(client.status.state).toBe("failed");
});

test("300 ms of silence starts a resume beside the old link, which may yet come back", () => {
  const { network, client, told } = playing();
  network.blackout = true;
  network.run(280);
  expect(told).toEqual([]);
  network.run(100);
  expect(told).toEqual(["reconnecting 1"]);
  network.blackout = false;
  network.run(100);
  expect(client.status).toMatchObject({ state: "connected", reason: "the link came back" });
});

test("after an outage that outlasts the link, play is back within 1.5 s", () => {
  const { network, client, events } = playing();
  network.blackout = true;
  client.send(text("meanwhile"));
  network.run(8000);
  network.blackout = false;
  network.run(1500);
  expect(events).toEqual(["meanwhile"]);
});

test("a failover is found through the standby, and takes the tick back", () => {
  const { network, match, client } = playing();
  match.send({ control: { status: { revision: 2, standby: { ws: "ws://b" } } } });
  network.run(100);
  network.listeners.delete("ws://a");
  network.cut();
  network.run(200);
  const before = client.snapshot?.tick ?? 0;
  Object.assign(match, { owner: "ws://b", epoch: 2, tick: before - 100 });
  network.run(1000);
  expect(client.info).toMatchObject({ node: "ws://b", epoch: 2 });
  expect(client.snapshot?.tick).toBeLessThan(before);
  match.missed = 0;
  network.run(1000);
  expect(match.missed).toBe(0);
});

test("a redirect is followed at once", () => {
  const { network, match, client } = playing();
  match.owner = "ws://b";
  match.send({ control: { redirect: { to: { ws: "ws://b" } } } });
  network.run(160);
  expect(client.info?.node).toBe("ws://b");
  expect(network.dialled).toEqual(["ws://a", "ws://b"]);
});

test("an overflowed outbox is an explicit resync", () => {
  const { network, match, told } = playing();
  network.cut();
  match.emit(text("lost"));
  match.resync = true;
  network.run(500);
  match.emit(text("next"));
  network.run(500);
  expect(told).toEqual(["reconnecting 1", "resumed", "resync", "event next"]);
});

test.each([
  ["junk", Uint8Array.of(0xff, 0xff, 0xff)],
  ["an empty frame", new Uint8Array()],
  ["an oversized frame", new Uint8Array(5000)],
  ["an ack from the future", encode(EnvelopeSchema, { seq: 200n, ack: 1n << 40n })],
  [
    "a bad fragment",
    encode(EnvelopeSchema, { seq: 200n, messages: [{ number: 1n, fragment: 3, fragments: 2 }] }),
  ],
  [
    "a broken snapshot",
    encode(EnvelopeSchema, { seq: 200n, snapshot: { epoch: 1n, tick: 999n, body: text("\u0001z") } }),
  ],
])("%s closes the link and resumes", (_, frame) => {
  const { network, match, client, told } = playing();
  match.link?.socket.send(frame);
  network.run(1000);
  expect(told).toEqual(["reconnecting 1", "resumed"]);
  expect(client.stats.malformedFrames).toBe(1);
  expect(network.sockets.map(({ closed }) => closed)).toEqual([true, false]);
});

test("no truncation of a frame throws", () => {
  const { network, match, client } = playing();
  const cargo = { report: { tick: 160n }, control: { status: { standby: { node: "b" } } } };
  for (let length = 0; length < 40; length++) {
    match.link?.socket.send(match.link.conn.pack(cargo, network.time).subarray(0, length));
    network.run(500);
    expect(client.status.state).toBe("connected");
  }
  expect(client.stats.malformedFrames).toBeGreaterThan(10);
});

test("a frozen owner, whose sockets hang, does not hold up the search", () => {
  const { network, match, client } = playing();
  match.send({ control: { status: { revision: 2, standby: { ws: "ws://b" } } } });
  network.run(100);
  network.listeners.set("ws://a", () => {});
  network.cut();
  network.run(2000);
  Object.assign(match, { owner: "ws://b", epoch: 2 });
  network.run(1200);
  expect(client.info?.node).toBe("ws://b");
});

test("a background tab, whose timers fire once a minute, keeps its link", () => {
  const { network, match, told } = playing();
  network.timerFloorMs = 60_000;
  network.run(20_000);
  match.emit(text("still here"));
  network.run(200);
  expect(told).toEqual(["event still here"]);
  expect(match.events.messages).toEqual([]);
});

test("a frozen tab wakes without blaming the link, and without a flood of old inputs", () => {
  const { network, match, client, told } = playing();
  network.freeze(4000);
  network.run(3990);
  match.heard.length = 0;
  network.run(1000);
  expect(told).toEqual([]);
  expect(client.quality.level).toBe("good");
  expect(match.heard.length).toBeLessThan(100);
  match.missed = 0;
  network.run(1000);
  expect(match.missed).toBe(0);
});

test.each(Array.from({ length: 30 }, (_, i) => i + 1))(
  "seed %i: random faults lose and repeat nothing",
  (seed) => {
    const { network, match, client, events, told } = playing(
      {},
      seed,
      seed % 2 ? "webtransport" : "websocket",
    );
    const upTo = (most: number) => Math.floor(network.random() * most);
    const sent: string[] = [];
    for (let i = 0; i < 60; i++) {
      sent.push(`${i} `.repeat(1 + upTo(upTo(4) ? 5 : 900)));
      client.send(text(sent[i] ?? ""));
      if (i % 6 === 0)
        Object.assign(network, { loss: upTo(30) / 100, delayMs: upTo(150), jitterMs: upTo(40) });
      network.blackout = upTo(10) === 0;
      if (upTo(12) === 0) network.cut();
      if (upTo(8) === 0) network.mtu = [0, 972, Infinity, Infinity][upTo(4)] ?? 0;
      if (upTo(15) === 0 && match.standby) match.takeOver();
      else if (!match.standby) {
        Object.assign(match, {
          standby: match.owner === "ws://a" ? "ws://b" : "ws://a",
          standbyId: BigInt(i + 1),
        });
        match.sendStatus(true);
      }
      if (upTo(25) === 0) network.freeze(upTo(1500));
      network.run(upTo(300));
    }
    Object.assign(network, { loss: 0, blackout: false, mtu: Infinity });
    network.run(10_000);
    expect(events).toEqual(sent);
    expect(told).not.toContain("resync");
  },
);
