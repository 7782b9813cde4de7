// The encoding of entities and inputs: fields in order, with no names.
import { ByteReader, uvarintBytes } from "../bytes.js";
import type { Fields, Value } from "../types.js";
import { concat, Malformed } from "../wire.js";
import { clamp } from "./integer.js";
import type { Field, Struct } from "./schema.js";
import { cut, elementsOf, fieldOf, textBytes, textOf } from "./values.js";

/** It throws Malformed unless the bytes are exactly one value of the type. */
export function readPacked(type: Struct, data: Uint8Array): Fields {
  const reader = new ByteReader(data);
  const value = readStruct(type, reader);
  if (!reader.done) throw new Malformed("the bytes go on after their value");
  return value;
}

function readStruct({ fields }: Struct, reader: ByteReader): Fields {
  const value: Record<string, Value> = {};
  for (const field of fields) value[field.name] = read(field, reader);
  return value;
}

function read(field: Field, reader: ByteReader): Value {
  if (field.kind === "scalar") return field.scalar.readPacked(reader);
  if (field.kind === "struct") return readStruct(field, reader);
  const length = (field.kind === "list" && field.min) || reader.uvarint();
  if (length > field.max) throw new Malformed("a value is too long");
  if (field.kind === "string") return textOf(reader.take(length));
  // Each element takes a byte at least, so this grows no larger than the data.
  const elements: Value[] = [];
  while (elements.length < length) elements.push(read(field.element, reader));
  return elements;
}

/** Encodes what the field can hold of a value. What is missing or of another kind is zero, and the rest is clamped. */
export function packed(field: Field, given: unknown): Uint8Array {
  if (field.kind === "scalar") return field.scalar.packed(field.scalar.nearest(given));
  if (field.kind === "struct")
    return concat(field.fields.map((part) => packed(part, fieldOf(given, part.name))));
  if (field.kind === "string") {
    const text = cut(textBytes(given) ?? new Uint8Array(), field.max);
    return concat([uvarintBytes(text.length), text]);
  }
  const elements = elementsOf(given) ?? [];
  const length = clamp(elements.length, field.min, field.max);
  const parts = Array.from({ length }, (_, i) => packed(field.element, elements[i]));
  return concat(field.min > 0 ? parts : [uvarintBytes(length), ...parts]);
}
