import { concat, fragmentSize, Malformed } from "../wire.js";

/** The pieces of one message or snapshot. */
export class Fragments {
  private readonly pieces = new Map<number, Uint8Array>();

  /** A count of 0 stands for a payload that was not cut. */
  constructor(private readonly count: number) {}

  get complete(): boolean {
    return this.pieces.size === Math.max(this.count, 1);
  }

  /** Returns the number of bytes that were new. */
  add(index: number, count: number, piece: Uint8Array): number {
    const last = Math.max(count, 1) - 1;
    const wellCut =
      index === last ? piece.length <= fragmentSize : index < last && piece.length === fragmentSize;
    if (count !== this.count || !wellCut) throw new Malformed("a fragment does not fit its message");
    if (this.pieces.has(index)) return 0;
    this.pieces.set(index, piece);
    return piece.length;
  }

  join(): Uint8Array {
    return concat(
      Array.from(this.pieces)
        .sort(([a], [b]) => a - b)
        .map(([, piece]) => piece),
    );
  }
}
