// Bools, numbers and enums, in both encodings.
import { ByteReader, uintBytes } from "../bytes.js";
import { type Field as Described, FieldKind } from "../gen/rally/wire/v1/schema_pb.js";
import type { Value } from "../types.js";
import { Malformed } from "../wire.js";
import {
  bigInteger,
  clamp,
  integer,
  numberOf,
  offsetBytes,
  readOffset,
  signedBody,
  signedOf,
  sizeOfRange,
} from "./integer.js";

/** The codec of one field. Its values are of type T, and within the field's range. */
export interface Scalar<T extends Value = Value> {
  /** Ends the sentence "The field must be ...". */
  readonly range: string;
  /** The nearest value that the field can hold. What is of another kind counts as zero. */
  nearest(given: unknown): T;
  /** Tells whether a value is of the right kind, and in range. */
  fits(given: unknown): boolean;
  readPacked(reader: ByteReader): T;
  packed(value: T): Uint8Array;
  /** The result is clamped. The body is not empty. */
  readBody(body: Uint8Array): T;
  body(value: T): Uint8Array;
  blend?(from: T, to: T, fraction: number): T;
}

const maxSteps = 2 ** 48;
const maxFloat32 = 3.4028234663852886e38;
const turn = 2 * Math.PI;

/** Undefined if the description makes no sense. */
export function scalarOf(
  described: Described,
  names: readonly { name: string; tag: number }[],
): Scalar | undefined {
  const { kind, size, scale } = described;
  const [min, max] = [Number(described.min), Number(described.max)];
  const safe = Number.isSafeInteger(min) && Number.isSafeInteger(max);
  const ranged = min <= max && size === sizeOfRange(max - min);
  if (kind === FieldKind.BOOL && size === 1) return bool;
  if (kind === FieldKind.INT && safe && ranged) return integer(min, max, size);
  if (kind === FieldKind.INT && !safe) return bigInteger(BigInt(described.min), BigInt(described.max), size);
  if (kind === FieldKind.UINT64) return bigInteger(BigInt(0), BigInt("0xffffffffffffffff"), size);
  if (
    kind === FieldKind.FIXED &&
    ranged &&
    -maxSteps <= min &&
    max <= maxSteps &&
    scale > 1e-12 &&
    scale < 1e12
  ) {
    return fixed(min, max, size, scale);
  }
  if (kind === FieldKind.ANGLE && (size === 1 || size === 2)) return angle(size);
  if (kind === FieldKind.FLOAT && (size === 4 || size === 8)) return float(size);
  if (kind === FieldKind.ENUM && size === 1 && names.length >= 1 && names.length <= 256) return enumOf(names);
  return undefined;
}

const bool: Scalar<boolean> = {
  range: "true or false",
  nearest: (given) => numberOf(given) >= 1,
  fits: (given) => typeof given === "boolean",
  readPacked: (reader) => readOffset(reader, 0, 1, 1) === 1,
  packed: (value) => Uint8Array.of(Number(value)),
  readBody: (body) => signedOf(body) >= 1,
  body: (value) => signedBody(Number(value)),
};

function enumOf(values: readonly { name: string; tag: number }[]): Scalar<string> {
  const names = values.map(({ name }) => name);
  const tags = values.map(({ tag }) => tag);
  const nameAt = (index: number) => names[Math.max(index, 0)] ?? "";
  const indexOf = (given: unknown) => (typeof given === "string" ? names.indexOf(given) : -1);
  return {
    range: `one of ${names.join(", ")}`,
    nearest: (given) => nameAt(indexOf(given)),
    fits: (given) => indexOf(given) >= 0,
    readPacked: (reader) => nameAt(readOffset(reader, 0, names.length - 1, 1)),
    packed: (value) => Uint8Array.of(indexOf(value)),
    readBody(body) {
      if (body.length !== 2) throw new Malformed("an enum has the wrong size");
      return nameAt(tags.indexOf(new ByteReader(body).uint(2)));
    },
    body: (value) => uintBytes(tags[indexOf(value)] ?? 0, 2),
  };
}

function fixed(min: number, max: number, size: number, scale: number): Scalar<number> {
  // Halves round up. Adding 0 turns -0 into 0.
  const steps = (number: number) => Math.floor(number * scale + 0.5) + 0;
  return real({
    range: `a number from ${min / scale} to ${max / scale}`,
    nearest: (given) => clamp(steps(numberOf(given)), min, max) / scale,
    fits: (given) => typeof given === "number" && steps(given) >= min && steps(given) <= max,
    readPacked: (reader) => readOffset(reader, min, max, size) / scale,
    packed: (value) => offsetBytes(steps(value), min, size),
  });
}

function angle(size: number): Scalar<number> {
  const [unused, scale] = [32 - 8 * size, 2 ** (8 * size) / turn];
  const signed = (steps: number) => (steps << unused) >> unused;
  const steps = (number: number) =>
    Math.floor((Math.abs(number) > 2 ** 20 ? number % turn : number) * scale + 0.5);
  const wrapped = (radians: number) => radians - turn * Math.round(radians / turn);
  return real({
    range: "a finite number",
    nearest: (given) => signed(steps(numberOf(given))) / scale,
    fits: Number.isFinite,
    readPacked: (reader) => signed(reader.uint(size)) / scale,
    packed: (value) => uintBytes(steps(value), size),
    blend: (from, to, fraction) => wrapped(from + wrapped(to - from) * fraction),
  });
}

function float(size: number): Scalar<number> {
  const max = size === 4 ? maxFloat32 : Number.MAX_VALUE;
  const round = size === 4 ? Math.fround : Number;
  return real({
    range: "a finite number",
    nearest: (given) => round(clamp(numberOf(given), -max, max)),
    fits: (given) => typeof given === "number" && Math.abs(given) <= max,
    readPacked(reader) {
      const number = floatOf(reader.take(size));
      if (!Number.isFinite(number)) throw new Malformed("a number is not finite");
      return number;
    },
    packed: (value) => floatBytes(value, size),
  });
}

/** Adds what the kinds that are not whole share. Their body is a float, whatever their step. */
function real(own: Omit<Scalar<number>, "readBody" | "body">): Scalar<number> {
  return {
    blend: (from, to, fraction) => from + (to - from) * fraction,
    ...own,
    readBody: (body) => own.nearest(floatOf(body)),
    body(value) {
      if (Object.is(value, 0)) return new Uint8Array();
      const short = Math.fround(value);
      return floatBytes(value, own.fits(short) && own.nearest(short) === value ? 4 : 8);
    },
  };
}

function floatOf(bytes: Uint8Array): number {
  if (bytes.length !== 4 && bytes.length !== 8) throw new Malformed("a number has the wrong size");
  const view = new DataView(bytes.buffer, bytes.byteOffset);
  return bytes.length === 4 ? view.getFloat32(0, true) : view.getFloat64(0, true);
}

function floatBytes(value: number, size: number): Uint8Array {
  const view = new DataView(new ArrayBuffer(size));
  if (size === 4) view.setFloat32(0, value, true);
  else view.setFloat64(0, value, true);
  return new Uint8Array(view.buffer);
}
