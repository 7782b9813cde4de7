import { Malformed } from "./wire.js";

/** Takes bytes off the front of some data. It throws Malformed where they break off. */
export class ByteReader {
  private at = 0;

  constructor(private readonly data: Uint8Array) {}

  get done(): boolean {
    return this.at === this.data.length;
  }

  /** The result is not a copy. */
  take(length: number): Uint8Array {
    if (length > this.data.length - this.at) throw new Malformed("the bytes break off");
    this.at += length;
    return this.data.subarray(this.at - length, this.at);
  }

  /** A little-endian number of up to 4 bytes. */
  uint(size: number): number {
    if (size > this.data.length - this.at) throw new Malformed("the bytes break off");
    let value = 0;
    for (let i = 0; i < size; i++) value |= (this.data[this.at++] ?? 0) << (8 * i);
    return value >>> 0;
  }

  uvarint(): number {
    let value = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.uint(1);
      value += (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80) return value;
    }
    throw new Malformed("a number is too long");
  }
}

/** The low bytes of a whole number, up to 4 of them, least significant first. */
export function uintBytes(value: number, size: number): Uint8Array {
  return Uint8Array.from({ length: size }, (_, i) => value >>> (8 * i));
}

export function uvarintBytes(value: number): Uint8Array {
  const bytes = [];
  for (; value >= 0x80; value >>>= 7) bytes.push(value | 0x80);
  bytes.push(value);
  return Uint8Array.from(bytes);
}
