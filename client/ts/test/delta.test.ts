import { describe, expect, test } from "vitest";
import { BitReader } from "../src/snapshot/bits.js";
import { crc32c } from "../src/snapshot/crc32c.js";
import { Decoder, type Header } from "../src/snapshot/decoder.js";
import { Arrivals } from "../src/snapshot/pieces.js";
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

test("the example in docs/protocol.md moves its counter", () => {
  const decoder = new Decoder("delta");
  decoder.apply({ tick: 1, base: 0, hash: 0, partial: true }, bytes("01c8070163040002416c"));
  decoder.apply({ tick: 2, base: 1, hash: 0, partial: true }, bytes("01880e1481"));
  expect(decoder.entities).toEqual(new Map([[3, bytes("0168040002416c")]]));
});

test.each([
  [8, 225],
  [9, undefined],
])("with %i entities under way in pieces, the first arrives with a length of %s", (count, length) => {
  /** The bits are the length of 225, a count of one, and the index. They follow a tag of 0. */
  const piece = (index: 0 | 1) => {
    const bits = `0001 111 0000 1 1 ${index}000`.replace(/ /g, "");
    const head = Number.parseInt(Array.from(bits).reverse().join(""), 2);
    return new BitReader(Uint8Array.of(0, 0, head, head >> 8, head >> 16, ...new Uint8Array(224)));
  };
  const arrivals = new Arrivals();
  for (let id = 0; id < count; id++) arrivals.read(id, piece(0));
  expect(arrivals.read(0, piece(1))?.length).toBe(length);
});
