import { Malformed, maxView } from "../wire.js";
import type { BitReader } from "./bits.js";

const pieceSize = 224;
/** A server has four transfers under way. The rest is room for those that are complete. */
const maxArrivals = 8;

/** It stays when complete, to tell the repeats of its pieces. */
interface Arrival {
  readonly tag: number;
  readonly data: Uint8Array;
  readonly have: Set<number>;
  readonly total: number;
}

/** The large entities that are on their way in pieces. */
export class Arrivals {
  /** By id. The one that last had a piece comes last. */
  private readonly all = new Map<number, Arrival>();

  forget(id: number): void {
    this.all.delete(id);
  }

  /** Reads a record of pieces, and returns the entity's data if that completes it. */
  read(id: number, bits: BitReader): Uint8Array | undefined {
    const tag = bits.read(16);
    const length = bits.number(4, maxView) + 1;
    const total = Math.ceil(length / pieceSize);
    const indexes: number[] = [];
    for (let count = bits.number(0, total - 1) + 1, next = 0; count > 0; count--) {
      next += bits.number(indexes.length === 0 ? 4 : 0, total) + 1;
      if (next > total) throw new Malformed("a piece lies beyond its entity");
      indexes.push(next - 1);
    }
    const { data, have } = this.open(id, tag, length, total);
    const before = have.size;
    for (const index of indexes) {
      const piece = bits.aligned(Math.min(pieceSize, length - index * pieceSize));
      if (!have.has(index)) data.set(piece, index * pieceSize);
      have.add(index);
    }
    return before < total && have.size === total ? data : undefined;
  }

  private open(id: number, tag: number, length: number, total: number): Arrival {
    const known = this.all.get(id);
    const goesOn = known?.tag === tag && known.data.length === length;
    const arrival = goesOn ? known : { tag, total, data: new Uint8Array(length), have: new Set<number>() };
    this.all.delete(id);
    if (this.all.size === maxArrivals) {
      // Only a server that breaks the limit can push out one that is not complete.
      const others = Array.from(this.all);
      const evicted = others.find(([, other]) => other.have.size === other.total) ?? others[0];
      if (evicted) this.all.delete(evicted[0]);
    }
    this.all.set(id, arrival);
    return arrival;
  }
}
