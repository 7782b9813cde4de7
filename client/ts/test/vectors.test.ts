// The Go client's tests read the same files.
import { expect, test } from "vitest";
import { defaultSettings, type Level, type Quality } from "../src/index.js";
import { Rtt } from "../src/link/rtt.js";
import { decide, score } from "../src/quality.js";
import { Random } from "../src/random.js";
import { crc32c } from "../src/snapshot/crc32c.js";
import { Decoder, type Header } from "../src/snapshot/decoder.js";
import { Malformed } from "../src/wire.js";
import { bytes, vectors } from "./vectors.js";

type Entity = { id: number; data: string };

test("entity hashes", () => {
  for (const { id, data, term } of vectors<Entity & { term: number }>("hashes.json")) {
    expect(crc32c(bytes(data), id)).toBe(term);
  }
});

type SnapshotStep = Header & { body: string; outcome: string; held: Entity[] };

test.each(vectors<{ name: string; steps: SnapshotStep[] }>("snapshots.json"))(
  "snapshots: $name",
  ({ steps }) => {
    const decoder = new Decoder();
    for (const step of steps) {
      const apply = () => decoder.apply(step, bytes(step.body));
      if (step.outcome === "malformed") expect(apply).toThrow(Malformed);
      else expect(apply()).toBe(step.outcome);
      expect(decoder.entities).toEqual(new Map(step.held.map(({ id, data }) => [id, bytes(data)])));
    }
  },
);

test("round-trip times", () => {
  for (const steps of vectors<Record<"sample" | "smoothed" | "jitter" | "timeout", number>[]>("rtt.json")) {
    const rtt = new Rtt(defaultSettings());
    for (const { sample, smoothed, jitter, timeout } of steps) {
      rtt.add(sample);
      expect([rtt.smoothed, rtt.jitter, rtt.timeout()]).toEqual(
        [smoothed, jitter, timeout].map((ms) => expect.closeTo(ms)),
      );
    }
  }
});

test("levels", () => {
  const { quality } = defaultSettings();
  for (const steps of vectors<Quality[]>("levels.json")) {
    let level: Level = "good";
    for (const step of steps) {
      level = decide(quality, level, score(quality, step));
      expect(level).toBe(step.level);
    }
  }
});

test("a lockstep tick's random numbers", () => {
  type Vector = {
    seed: string;
    tick: number;
    uint64: string;
    bounds: number[];
    ints: number[];
    float64: number;
  };
  for (const { seed, tick, uint64, bounds, ints, float64 } of vectors<Vector>("random.json")) {
    const random = new Random(BigInt(seed), tick);
    expect(String(random.uint64())).toBe(uint64);
    expect(bounds.map((bound) => random.intN(bound))).toEqual(ints);
    expect(random.float64()).toBe(float64);
  }
});
