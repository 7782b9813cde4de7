// Whole numbers of up to 64 bits. Only a field whose range passes 2^53 needs a runtime that has BigInt.
import { type ByteReader, uintBytes } from "../bytes.js";
import { concat, Malformed } from "../wire.js";
import type { Scalar } from "./scalar.js";

const word = 2 ** 32;

export function integer(min: number, max: number, size: number): Scalar<number> {
  return {
    range: `a whole number from ${min} to ${max}`,
    nearest: (given) => clamp(Math.trunc(numberOf(given)), min, max) + 0,
    fits: (given) => isWhole(given) && given >= min && given <= max,
    readPacked: (reader) => readOffset(reader, min, max, size),
    packed: (value) => offsetBytes(value, min, size),
    readBody: (body) => clamp(signedOf(body), min, max),
    body: signedBody,
    blend(from, to, fraction) {
      const moved = (to - from) * fraction;
      return clamp(from + Math.sign(moved) * Math.round(Math.abs(moved)), min, max);
    },
  };
}

/** Undefined unless the size suits the range. */
export function bigInteger(min: bigint, max: bigint, size: number): Scalar<bigint> | undefined {
  if (min > max || size !== sizeOfRange(Number(max - min))) return undefined;
  const clamped = (value: bigint) => (value < min ? min : value > max ? max : value);
  const unsigned = (bytes: Uint8Array) =>
    bytes.reduceRight((sum, byte) => (sum << BigInt(8)) | BigInt(byte), BigInt(0));
  const bytesOf = (value: bigint, length: number) =>
    Uint8Array.from({ length }, (_, i) => Number(BigInt.asUintN(8, value >> BigInt(8 * i))));
  // A body holds the 64 bits as a signed number, even if the field has no sign.
  const passesInt64 = BigInt.asIntN(64, max) !== max;
  return {
    range: `a whole number from ${min} to ${max}`,
    nearest: (given) =>
      clamped(
        typeof given === "bigint"
          ? given
          : BigInt(Math.trunc(clamp(numberOf(given), -word * word, word * word))),
      ),
    fits: (given) => isWhole(given) && given >= min && given <= max,
    readPacked(reader) {
      const value = min + unsigned(reader.take(size));
      if (value > max) throw new Malformed("a value is out of its range");
      return value;
    },
    packed: (value) => bytesOf(value - min, size),
    readBody(body) {
      if (body.length > 8) throw new Malformed("a number has the wrong size");
      const value = BigInt.asIntN(8 * body.length, unsigned(body));
      return passesInt64 ? BigInt.asUintN(64, value) : clamped(value);
    },
    body: (value) => shortest(bytesOf(value, 8)),
    blend: (from, to, fraction) => clamped(from + BigInt(Math.round(Number(to - from) * fraction))),
  };
}

/** The bytes that hold any number from 0 to a span. */
export function sizeOfRange(span: number): number {
  return [1, 2, 3, 4].find((size) => span < 2 ** (8 * size)) ?? 8;
}

export function clamp(value: number, min: number, max: number): number {
  return Math.min(Math.max(value, min), max);
}

/** True counts as 1, and NaN and what is no number as 0. */
export function numberOf(given: unknown): number {
  const number = ["number", "boolean", "bigint"].includes(typeof given) ? Number(given) : 0;
  return Number.isNaN(number) ? 0 : number;
}

function isWhole(given: unknown): given is number | bigint {
  return typeof given === "bigint" || Number.isInteger(given);
}

/** Splits a safe integer into its low 32 bits and the rest. Sums of those parts are exact. */
function halves(value: number): [low: number, high: number] {
  return [value >>> 0, Math.floor(value / word)];
}

/** Reads a number that was written less its minimum. */
export function readOffset(reader: ByteReader, min: number, max: number, size: number): number {
  const raw = reader.uint(Math.min(size, 4));
  const value =
    size <= 4 ? min + raw : (reader.uint(4) + Math.floor(min / word)) * word + (raw + (min >>> 0));
  if (value > max) throw new Malformed("a value is out of its range");
  return value;
}

export function offsetBytes(value: number, min: number, size: number): Uint8Array {
  const [[low, high], [minLow, minHigh]] = [halves(value), halves(min)];
  const words = [uintBytes(low - minLow, 4), uintBytes(high - minHigh - (low < minLow ? 1 : 0), 4)];
  return concat(words).subarray(0, size);
}

/** Reads a number in two's complement. Beyond 2^53 it is only near. */
export function signedOf(body: Uint8Array): number {
  if (body.length > 8) throw new Malformed("a number has the wrong size");
  return body.reduceRight(
    (sum, byte, i) => sum * 256 + (i === body.length - 1 ? (byte << 24) >> 24 : byte),
    0,
  );
}

export function signedBody(value: number): Uint8Array {
  return shortest(offsetBytes(value, 0, 8));
}

/** Drops the high bytes that only repeat the sign. Zero keeps none. */
function shortest(bytes: Uint8Array): Uint8Array {
  let length = bytes.length;
  while (length > 0 && bytes[length - 1] === ((bytes[length - 2] ?? 0) >= 0x80 ? 0xff : 0)) length--;
  return bytes.subarray(0, length);
}
