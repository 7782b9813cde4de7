import { Malformed } from "../wire.js";

/** Reads bits, which fill each byte from its least significant. It throws Malformed at the end of the data. */
export class BitReader {
  private at = 0;

  constructor(private readonly data: Uint8Array) {}

  /** No whole byte is left. */
  get done(): boolean {
    return Math.ceil(this.at / 8) === this.data.length;
  }

  /** Takes up to 32 bits. */
  read(count: number): number {
    if (this.at + count > 8 * this.data.length) throw new Malformed("a snapshot breaks off");
    let value = 0;
    for (let got = 0; got < count; ) {
      const skipped = this.at & 7;
      const taken = Math.min(8 - skipped, count - got);
      value |= (((this.data[this.at >> 3] ?? 0) >> skipped) & ((1 << taken) - 1)) << got;
      got += taken;
      this.at += taken;
    }
    return value >>> 0;
  }

  /** Takes an Exp-Golomb number of some order, which must not pass a limit. */
  number(order: number, limit: number): number {
    let size = 0;
    while (size <= 32 && this.read(1) === 0) size++;
    const number = size > 32 ? Infinity : (2 ** size + this.read(size) - 1) * 2 ** order + this.read(order);
    if (number > limit) throw new Malformed("a snapshot has a number out of range");
    return number;
  }

  /** Skips to the next whole byte, and takes some without copying them. */
  aligned(length: number): Uint8Array {
    const start = Math.ceil(this.at / 8);
    if (start + length > this.data.length) throw new Malformed("a snapshot breaks off");
    this.at = 8 * (start + length);
    return this.data.subarray(start, start + length);
  }
}
