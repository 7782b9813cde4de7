// What both encodings need to turn an app's values into bytes and back.
import { getTextEncoding } from "@bufbuild/protobuf/wire";
import { concat, Malformed } from "../wire.js";

/** A game may send bytes of its own beside its typed entities and messages, and those need not fit any type. */
export function ifItFits<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (error instanceof Malformed) return undefined;
    throw error;
  }
}

/** A field of whatever an app gave. A method is none, so a field may be called `constructor` or `toString`. */
export function fieldOf(given: unknown, name: string): unknown {
  const value: unknown = typeof given === "object" && given !== null ? Reflect.get(given, name) : undefined;
  return typeof value === "function" ? undefined : value;
}

/** A list may be an array or a typed array. */
export function elementsOf(given: unknown): unknown[] | undefined {
  if (Array.isArray(given)) return Array.from(given);
  return ArrayBuffer.isView(given) ? Object.values(given) : undefined;
}

/** Undefined for what is no string, or has half of a surrogate pair. */
export function textBytes(given: unknown): Uint8Array | undefined {
  const valid = typeof given === "string" && !/[\ud800-\udfff]/u.test(given);
  return valid ? getTextEncoding().encodeUtf8(given) : undefined;
}

export function textOf(bytes: Uint8Array): string {
  try {
    // The space keeps a byte order mark at the start from being dropped.
    return getTextEncoding()
      .decodeUtf8(concat([Uint8Array.of(0x20), bytes]), true)
      .slice(1);
  } catch {
    throw new Malformed("a string is not UTF-8");
  }
}

/** The whole characters that fit. */
export function cut(bytes: Uint8Array, max: number): Uint8Array {
  let end = max;
  while (end > 0 && ((bytes[end] ?? 0) & 0xc0) === 0x80) end--;
  return bytes.subarray(0, end);
}

/** A copy of an input, down to the depth that a schema can have. */
export function deepCopy(given: unknown, depth = 0): unknown {
  if (typeof given !== "object" || given === null || depth > 8) return given;
  const elements = elementsOf(given);
  if (elements) return elements.map((element) => deepCopy(element, depth + 1));
  const copy: Record<string, unknown> = Object.create(null);
  for (const name in given) copy[name] = deepCopy(fieldOf(given, name), depth + 1);
  return copy;
}
