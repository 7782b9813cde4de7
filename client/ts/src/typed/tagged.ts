// The encoding of commands, replies and events: fields by name, so that any version of a game reads them.
import { ByteReader, uintBytes, uvarintBytes } from "../bytes.js";
import type { Fields, Value } from "../types.js";
import { concat, Malformed } from "../wire.js";
import type { Field, Struct } from "./schema.js";
import { cut, elementsOf, fieldOf, textBytes, textOf } from "./values.js";

const nothing = new Uint8Array();

/** Undefined for a message of another type. Values out of range are clamped, and broken bytes throw Malformed. */
export function readMessage(type: Struct, message: Uint8Array): Fields | undefined {
  if (message.length < 2 || new ByteReader(message).uint(2) !== type.tag) return undefined;
  return readStruct(type, message.subarray(2));
}

function readStruct({ fields }: Struct, body: Uint8Array): Fields {
  const bodies = new Map<number, Uint8Array>();
  for (const reader = new ByteReader(body); !reader.done; ) {
    const tag = reader.uint(2);
    if (bodies.has(tag) && fields.some((field) => field.tag === tag))
      throw new Malformed("a field comes twice");
    bodies.set(tag, reader.take(reader.uvarint()));
  }
  const value: Record<string, Value> = {};
  for (const field of fields) value[field.name] = read(field, bodies.get(field.tag) ?? nothing);
  return value;
}

function read(field: Field, body: Uint8Array): Value {
  if (field.kind === "scalar") return body.length > 0 ? field.scalar.readBody(body) : field.scalar.nearest(0);
  if (field.kind === "string") return textOf(cut(body, field.max));
  if (field.kind === "struct") return readStruct(field, body);
  const elements: Value[] = [];
  for (const reader = new ByteReader(body); elements.length < (reader.done ? field.min : field.max); ) {
    elements.push(read(field.element, reader.done ? nothing : reader.take(reader.uvarint())));
  }
  return elements;
}

/** It throws a RangeError that names the field which cannot hold its value. A field that is missing is left out. */
export function message(type: Struct, given: unknown): Uint8Array {
  return concat([uintBytes(type.tag, 2), bodyOf(type, given)]);
}

function bodyOf(field: Field, given: unknown): Uint8Array {
  if (given === undefined) return nothing;
  const refuse = (range: string) => new RangeError(`${field.path} must be ${range}`);
  if (field.kind === "scalar") {
    if (!field.scalar.fits(given)) throw refuse(field.scalar.range);
    return field.scalar.body(field.scalar.nearest(given));
  }
  if (field.kind === "string") {
    const text = textBytes(given);
    if (!text || text.length > field.max) throw refuse(`a string of at most ${field.max} bytes of UTF-8`);
    return text;
  }
  const elements = elementsOf(given);
  if (field.kind === "list") {
    if (!elements || elements.length > field.max) throw refuse(`a list of at most ${field.max} elements`);
    return concat(elements.map((element) => withLength(bodyOf(field.element, element))));
  }
  if (typeof given !== "object" || given === null || elements) throw refuse("an object");
  return concat(
    field.fields.flatMap((part) => {
      const body = bodyOf(part, fieldOf(given, part.name));
      return body.length > 0 ? [uintBytes(part.tag, 2), withLength(body)] : [];
    }),
  );
}

function withLength(body: Uint8Array): Uint8Array {
  return concat([uvarintBytes(body.length), body]);
}
