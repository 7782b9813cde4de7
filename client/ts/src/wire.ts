// The constants of the wire format, and helpers for its messages.
import { protoInt64 } from "@bufbuild/protobuf";
import { getTextEncoding } from "@bufbuild/protobuf/wire";

export const version = 1;
export const maxEnvelope = 1120;
/** The most that any transport carries in one frame. */
export const maxFrame = 1170;
export const fragmentSize = 1000;
export const maxInput = 96;
export const maxId = 0xffffffff;
/** The most that one viewer is shown. */
export const maxView = 256 << 10;
export const maxCommand = 64 << 10;
/** A game's largest payload, and room for Rally to wrap it. */
export const maxMessage = 65 << 10;
/** How far a sender may run ahead of its peer's position. */
export const windowMessages = 512;
export const windowBytes = 256 << 10;

/** A frame that breaks the protocol. It costs the link, and the client resumes on another. */
export class Malformed extends Error {}

/** Counters are plain numbers here: at 240 a second, 2^53 is a million years away. */
export function uint64(value: number): bigint {
  return protoInt64.uParse(value);
}

export function utf8(bytes: Uint8Array): string {
  return getTextEncoding().decodeUtf8(bytes);
}

export function sameBytes(a: Uint8Array, b: Uint8Array): boolean {
  return a === b || (a.length === b.length && a.every((byte, i) => byte === b[i]));
}

export function concat(pieces: readonly Uint8Array[]): Uint8Array {
  const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    whole.set(piece, at);
    at += piece.length;
  }
  return whole;
}
