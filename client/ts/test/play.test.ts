import { describe, expect, test } from "vitest";
import { type Client, Interpolator, Predictor } from "../src/index.js";
import { period, playing, viewOf } from "./fake-match.js";

const mean = (values: number[]) => values.reduce((a, b) => a + b) / values.length;

function tickOnScreen(client: Client) {
  const ticks = new Interpolator(client, {
    decode: (snapshot) => viewOf(snapshot).tick,
    blend: (from, to, fraction) => from + (to - from) * fraction,
  });
  return () => ticks.sample() ?? 0;
}

describe("the clock", () => {
  test("settles on a small lead that misses no tick", () => {
    const { network, match } = playing();
    network.run(3000);
    match.missed = 0;
    network.run(5000);
    expect(match.missed).toBe(0);
    expect(mean(match.early.slice(-100))).toBeLessThan(10);
  });

  test("adds lead for a while after misses that no report times", () => {
    const { network, match } = playing();
    const leadAfter = (misses: number, ms: number) => {
      for (let i = 0; i < misses; i++) {
        match.reportedMisses++;
        network.run(3 * period);
      }
      network.run(ms);
      return mean(match.early.slice(-5));
    };
    const least = leadAfter(0, 10_000);
    // Timers are rounded to whole milliseconds.
    const about = (ms: number) => expect.toSatisfy((lead: number) => Math.abs(lead - least - ms) < 1.5);
    expect([leadAfter(1, 500), leadAfter(30, 500), leadAfter(0, 40_000)]).toEqual([4, 20, 0].map(about));
  });

  test("leaves room for jitter", () => {
    const { network, match } = playing();
    network.jitterMs = 40;
    network.run(5000);
    match.missed = 0;
    network.run(20_000);
    expect(match.missed).toBeLessThan(0.02 * 1200);
  });

  test.each([
    [20, 200],
    [250, 10],
  ])("follows a change of delay from %i to %i ms", (from, to) => {
    const { network, match } = playing();
    network.delayMs = from;
    network.run(6000);
    network.delayMs = to;
    network.run(2000);
    match.missed = 0;
    network.run(4000);
    expect(match.missed).toBe(0);
    expect(mean(match.early.slice(-50))).toBeLessThan(10);
  });

  test("at 10% loss, inputs go 8 to a packet and under 0.5% miss their tick", () => {
    const { network, match } = playing();
    const lastCount = () => match.heard.filter(({ inputs }) => inputs).at(-1)?.inputs?.data.length;
    expect(lastCount()).toBe(4);
    Object.assign(network, { loss: 0.1, delayMs: 50, jitterMs: 5 });
    network.run(5000);
    match.missed = 0;
    network.run(60_000);
    expect(lastCount()).toBe(8);
    expect(match.missed).toBeLessThan(0.005 * 3600);
  });
});

test("an empty input stops the inputs, and the next starts them on time", () => {
  const { network, match, client } = playing();
  client.setInput(new Uint8Array());
  network.run(100);
  match.heard.length = 0;
  network.run(5000);
  expect(match.heard.filter(({ inputs }) => inputs)).toEqual([]);
  client.setInput(Uint8Array.of(1));
  network.run(1000);
  expect(match.sum).toBeGreaterThan(55);
});

test("a hash mismatch is not shown, and asks for a full snapshot", () => {
  const { network, match, client } = playing();
  match.corruptHashes = true;
  network.run(100);
  const held = client.snapshot;
  network.run(200);
  expect(client.snapshot).toBe(held);
  expect(match.heard.at(-1)?.wantFullSnapshot).toBe(true);
  match.corruptHashes = false;
  network.run(200);
  expect(client.snapshot).not.toBe(held);
  expect(match.heard.at(-1)?.wantFullSnapshot).toBe(false);
});

test("a prediction is at once what the server later has", () => {
  const { network, match, client } = playing();
  network.delayMs = 100;
  network.run(4000);
  const sums = new Predictor(client, {
    restore: (snapshot) => viewOf(snapshot).sum,
    step: (sum, input) => sum + (input[0] ?? 0),
  });
  client.setInput(Uint8Array.of(3));
  network.run(80);
  client.setInput(Uint8Array.of(0));
  const predicted = sums.predict();
  expect([match.sum, predicted]).toEqual([0, expect.toSatisfy((sum: number) => sum >= 12)]);
  for (let i = 0; i < 30; i++) {
    network.run(period);
    expect(sums.predict()).toBe(predicted);
  }
  expect(match.sum).toBe(predicted);
});

test("prediction replays at most 120 ticks", () => {
  const { network, client } = playing();
  network.blackout = true;
  network.run(4000);
  expect(new Predictor(client, { restore: () => 0, step: (steps) => steps + 1 }).predict()).toBe(120);
});

describe("interpolation", () => {
  test("moves evenly through jitter, and seldom runs dry", () => {
    const { network, client } = playing();
    const shown = tickOnScreen(client);
    network.jitterMs = 50;
    network.run(4000);
    let dry = 0;
    for (let frame = 0, last = shown(); frame < 600; frame++, last = shown()) {
      network.run(period);
      expect(shown() - last).toBeGreaterThan(0.85);
      expect(shown() - last).toBeLessThan(1.15);
      if (shown() > (client.snapshot?.tick ?? 0)) dry++;
    }
    expect(dry).toBeLessThan(30);
  });

  test("extrapolates briefly, then holds", () => {
    const { network, client } = playing();
    network.blackout = true;
    network.run(1000);
    expect(tickOnScreen(client)()).toBeCloseTo((client.snapshot?.tick ?? 0) + 100 / period);
  });

  test("tells the server which tick was on screen", () => {
    const { network, match, client } = playing();
    const shown = tickOnScreen(client)();
    client.setInput(Uint8Array.of(1));
    network.run(100);
    const inputs = match.heard.filter(({ inputs }) => inputs).at(-1)?.inputs;
    expect(Number(inputs?.tick) - (inputs?.viewLags[0] ?? 0)).toBe(Math.round(shown));
  });
});

describe("link quality", () => {
  test("reports each level on the way down and up", () => {
    const { network, client } = playing();
    const seen: string[] = [];
    client.on("quality", ({ level }) => seen.push(level));
    expect(client.quality.rttMs).toBeCloseTo(40, 0);
    network.delayMs = 250;
    network.run(8000);
    expect(client.quality.rttMs).toBeCloseTo(500, 0);
    network.delayMs = 10;
    network.run(8000);
    expect(seen).toEqual(["fair", "poor", "fair", "good"]);
  });

  test("after 30 s of bad, tries a fresh socket", () => {
    const { network, client, told } = playing({ quality: { bad: { enter: 210, leave: 200 } } });
    for (network.delayMs = 20; network.delayMs < 250; network.delayMs += 10) network.run(100);
    network.run(25_000);
    expect([client.quality.level, told]).toEqual(["bad", []]);
    network.run(10_000);
    expect(told.at(-1)).toBe("resumed");
    expect(network.sockets[0]?.closed).toBe(true);
  });
});
