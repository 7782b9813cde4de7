import { describe, expect, test } from "vitest";
import { Loss } from "../src/link/loss.js";
import { playing, setUp, text } from "./fake-match.js";

const quantile = (values: number[], share: number) =>
  [...values].sort((a, b) => a - b)[Math.floor(share * (values.length - 1))] ?? Infinity;

/** Plays for half a minute at 50 ms each way, with 30 commands a second. */
function measure(link: { loss: number; burst?: number; jitterMs?: number }, seed: number) {
  const { network, match, client, told } = playing({}, seed, "webtransport");
  Object.assign(network, { delayMs: 50, jitterMs: 5, ...link });
  network.run(6000);
  match.missed = match.heard.length = told.length = 0;
  const echoes: number[] = [];
  client.on("event", ({ payload }) => echoes.push(network.time - Number(Buffer.from(payload).toString())));
  for (let i = 0; i < 900; i++) {
    client.send(text(String(network.time)));
    network.run(33);
  }
  network.run(1000);
  expect([echoes.length, client.transport]).toEqual([900, "webtransport"]);
  return {
    p99: quantile(echoes, 0.99),
    missed: match.missed / 1800,
    copies: match.heard.flatMap(({ messages }) => messages).length / 900,
    alarms: told.filter((word) => word === "reconnecting 1").length,
  };
}

describe.each([1, 2, 3])("seed %i", (seed) => {
  test("at 10% loss, an echo takes under 200 ms at p99, and under 0.5% of inputs miss their tick", () => {
    const { p99, missed, alarms } = measure({ loss: 0.1 }, seed);
    expect(p99).toBeLessThan(200);
    expect(missed).toBeLessThan(0.005);
    expect(alarms).toBe(0);
  });

  test("a clean link pays for no repeats, even if it reorders a little", () => {
    expect(measure({ loss: 0, jitterMs: 10 }, seed).copies).toBeLessThan(1.02);
  });
});

test("bursts call for more copies than the same loss spread out", () => {
  const copies = (lost: (packet: number) => boolean) => {
    const loss = new Loss();
    for (let packet = 0; packet < 3000; packet++) loss.add(lost(packet));
    return loss.copies();
  };
  expect([copies(() => false), copies((n) => n % 10 === 0), copies((n) => n % 30 < 3)]).toEqual([1, 4, 6]);
});

test("a backlog on a thin link keeps the queue short, and still fills the link", () => {
  const { network, match, client, told } = playing({}, 1, "webtransport");
  network.upRate = 32;
  match.echoes = false;
  for (let i = 0; i < 60; i++) client.send(new Uint8Array(20_000));
  network.run(10_000);
  const before = match.commands.length;
  const roundTrips = Array.from({ length: 200 }, () => {
    network.run(100);
    return client.quality.rttMs;
  });
  expect(quantile(roundTrips, 0.9)).toBeLessThan(250);
  // Inputs take a fifth of the link's 640 KB.
  expect((match.commands.length - before) * 20_000).toBeGreaterThan(320_000);
  expect(told).toEqual([]);
});

test("small commands do not wait for a budget that a spell of delay has cut", () => {
  const { network, match, client } = playing();
  for (let i = 0; i < 60; i++) {
    network.delayMs = i < 30 ? 50 + 4 * i : 50;
    client.send(text("move"));
    network.run(33);
  }
  network.run(100);
  expect(match.commands).toHaveLength(60);
});

test("a longer path is not taken for a queue for long", () => {
  const { network, match, client } = playing({}, 1, "webtransport");
  network.delayMs = 120;
  network.run(5000);
  client.send(new Uint8Array(65_536));
  network.run(1000);
  expect(match.commands).toHaveLength(1);
});

test("envelopes that overtake the welcome are kept, up to 8", () => {
  const { network, match, client, events } = setUp();
  const send = match.send.bind(match);
  match.send = (cargo) => {
    for (let n = 1n; n <= 9n && cargo.control?.welcome; n++) {
      send({ messages: [{ number: n, payload: text(String(n)) }] });
    }
    send(cargo);
  };
  void client.connect();
  network.run(500);
  expect(events.join("")).toBe("12345678");
});

describe.each([
  ["websocket", 20, 0],
  ["websocket", 150, 0],
  ["webtransport", 50, 0.1],
] as const)("over %s, at a delay of %i ms and a loss of %f", (transport, delayMs, loss) => {
  test.each([1, 3, 9, 10])(
    "a match of %i ticks a second raises no alarm, and gets its inputs",
    (tickRate) => {
      const { network, match, client, told } = setUp({}, tickRate, transport);
      Object.assign(network, { delayMs, loss });
      match.tickRate = tickRate;
      void client.connect();
      client.setInput(Uint8Array.of(1));
      network.run(20_000);
      match.missed = 0;
      network.run(60_000);
      expect(told).toEqual(["connecting 1", "connected"]);
      expect(match.missed).toBeLessThanOrEqual(loss * 6 * tickRate + 1);
      // Loss does not cost whole ticks of lead.
      expect(quantile(match.early.slice(-50), 0.5)).toBeLessThan(200);
    },
  );
});
