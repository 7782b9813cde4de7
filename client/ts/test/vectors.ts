import { readFileSync } from "node:fs";
import { expect } from "vitest";

/** Reads a file that the Go client's tests read too. An object with the key `$big` is a bigint. */
export function vectors<T>(name: string): T[] {
  const text = readFileSync(new URL(`../../../testdata/vectors/${name}`, import.meta.url), "utf8");
  const cases = JSON.parse(text, (_, value) => (value?.$big ? BigInt(value.$big) : value));
  expect(cases).not.toHaveLength(0);
  return cases;
}

export const bytes = (hex: string) => new Uint8Array(Buffer.from(hex, "hex"));

export const hex = (data: Uint8Array) => Buffer.from(data).toString("hex");

/** A copy with a few bytes changed, added or cut off. */
export function mutated(data: Uint8Array, random: () => number): Uint8Array {
  const copy = Array.from(data);
  const below = (bound: number) => Math.floor(random() * bound);
  for (let changes = 1 + below(3); changes > 0; changes--) {
    const [at, byte] = [below(copy.length), [0, 1, 0x7f, 0x80, 0xff, below(16)][below(9)] ?? below(256)];
    const how = below(10);
    if (how === 0) copy.length = at;
    else copy.splice(at, how === 1 ? 0 : 1, byte);
  }
  return Uint8Array.from(copy);
}
