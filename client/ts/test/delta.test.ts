import { describe, expect, test } from "vitest";
import { crc32c } from "../src/snapshot/crc32c.js";
import { Decoder, type Header } from "../src/snapshot/decoder.js";
import { Malformed } from "../src/wire.js";
import { FakeNetwork } from "./fake-network.js";
import { bytes, hex, mutated, vectors } from "./vectors.js";

type Step = Header & { body: string; held: number; damaged: { bit: number; held: number | null }[] };

function after(steps: Step[]) {
  const decoder = new Decoder("delta");
  for (const step of steps) decoder.apply(step, bytes(step.body));
  return decoder;
}

function hashOf({ entities }: Decoder) {
  return Array.from(entities).reduce((sum, [id, data]) => (sum + crc32c(data, id)) >>> 0, 0);
}

/** The hash of what is held afterwards, or null if the body is malformed. */
function tryBody(decoder: Decoder, step: Step, body: Uint8Array) {
  const before = hashOf(decoder);
  try {
    decoder.apply({ ...step, partial: true }, body);
    return hashOf(decoder);
  } catch (error) {
    expect(error).toBeInstanceOf(Malformed);
    expect(hashOf(decoder)).toBe(before);
    return null;
  }
}

describe.each(vectors<{ name: string; steps: Step[] }>("deltas.json"))("$name", ({ steps }) => {
  test("gives what it gives in Go, and an entity that has not changed stays the same object", () => {
    const decoder = new Decoder("delta");
    for (const step of steps) {
      const before = decoder.entities;
      expect(decoder.apply(step, bytes(step.body))).toBe("applied");
      expect(hashOf(decoder)).toBe(step.held);
      const copied = Array.from(decoder.entities).filter(([id, data]) => {
        const old = before.get(id);
        return old && old !== data && hex(old) === hex(data);
      });
      expect(copied).toEqual([]);
      expect(decoder.apply(step, bytes(step.body))).toBe("stale");
    }
  });

  test("gives what it gives in Go with a bit flipped", () => {
    steps.forEach((step, i) => {
      for (const { bit, held } of step.damaged) {
        const body = bytes(step.body).map((byte, at) => (at === bit >> 3 ? byte ^ (1 << (bit & 7)) : byte));
        expect(tryBody(after(steps.slice(0, i)), step, body), `step ${i}, bit ${bit}`).toBe(held);
      }
    });
  });

  test("whatever the bodies, the running hash stays true", () => {
    let applied = 0;
    for (let seed = 1; seed <= 100; seed++) {
      const { random } = new FakeNetwork(seed);
      const decoder = new Decoder("delta");
      for (const step of steps) {
        const body = bytes(step.body);
        if (tryBody(decoder, step, mutated(body, random)) === null) tryBody(decoder, step, body);
        else applied++;
      }
      const next = { tick: decoder.tick + 1, base: decoder.tick, hash: hashOf(decoder), partial: false };
      expect(decoder.apply(next, new Uint8Array()), `seed ${seed}`).toBe("applied");
    }
    expect(applied).toBeGreaterThan(100);
  });
});
