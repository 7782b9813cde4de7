// Reads and writes protobuf messages by the tables in gen/tables.ts. The library's own fromBinary and
// toBinary give the same results, but their descriptors and reflection would be a third of the client.
import { type Message, type MessageInitShape, protoInt64 } from "@bufbuild/protobuf";
import type { GenMessage } from "@bufbuild/protobuf/codegenv2";
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";

const maxDepth = 100;
const { Varint, Bit32, Bit64, LengthDelimited } = WireType;

/** The wire type and zero value of each scalar, by the name of its method in the reader and the writer. */
const scalars = {
  bool: [Varint, false],
  int32: [Varint, 0],
  uint32: [Varint, 0],
  sint32: [Varint, 0],
  int64: [Varint, protoInt64.zero],
  uint64: [Varint, protoInt64.zero],
  sint64: [Varint, protoInt64.zero],
  fixed32: [Bit32, 0],
  fixed64: [Bit64, protoInt64.zero],
  double: [Bit64, 0],
  string: [LengthDelimited, ""],
  bytes: [LengthDelimited, new Uint8Array()],
} as const;

type Type = keyof typeof scalars | Table<Message>;
/** A map is from strings to strings. */
type Row = readonly [number: number, name: string, type: Type, form?: "list" | "map" | "optional"];
type Fields = Record<string, unknown>;

export interface Table<Shape extends Message> {
  readonly typeName: Shape["$typeName"];
  rows(): readonly Row[];
  /** Never set: it carries the type. */
  readonly shape?: Shape;
}

/** The rows are made on first use, since they may name tables that come later. */
export function table<Shape extends Message>(typeName: Shape["$typeName"], make: () => Row[]): Table<Shape> {
  let rows: Row[] | undefined;
  return { typeName, rows: () => (rows ??= make()) };
}

const mapEntry = table<Message>("", () => [
  [1, "key", "string"],
  [2, "value", "string"],
]);

/** It throws if the bytes are malformed. Byte fields are views of them. */
export function decode<Shape extends Message>(table: Table<Shape>, bytes: Uint8Array): Shape {
  return read(table, bytes, 1) as Shape;
}

export function encode<Shape extends Message>(
  table: Table<Shape>,
  fields: MessageInitShape<GenMessage<Shape>>,
): Uint8Array {
  return write(table, fields as Fields);
}

/** A message that comes twice is merged, so it may be given what has been read before. */
function read(table: Table<Message>, bytes: Uint8Array, depth: number, message = empty(table)): Fields {
  if (depth > maxDepth) throw new RangeError("a message is nested too deeply");
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len; ) {
    const [tag, wireType] = reader.tag();
    const row = table.rows().find(([number]) => number === tag);
    if (!row) {
      reader.skip(wireType, tag);
      continue;
    }
    const [, name, type, form] = row;
    const held = message[name];
    if (form === "map") {
      const { key, value } = read(mapEntry, reader.bytes(), depth + 1);
      (held as Fields)[key as string] = value;
    } else if (form !== "list") message[name] = readValue(reader, type, depth, held);
    else if (wireType === LengthDelimited && wireTypeOf(type) !== LengthDelimited) {
      const packed = new BinaryReader(reader.bytes());
      while (packed.pos < packed.len) (held as unknown[]).push(readValue(packed, type, depth));
    } else (held as unknown[]).push(readValue(reader, type, depth));
  }
  return message;
}

function readValue(reader: BinaryReader, type: Type, depth: number, held?: unknown): unknown {
  if (typeof type !== "string") return read(type, reader.bytes(), depth + 1, held as Fields | undefined);
  return type === "string" ? reader.string(true) : reader[type]();
}

function empty({ typeName, rows }: Table<Message>): Fields {
  const message: Fields = { $typeName: typeName };
  for (const [, name, type, form] of rows()) {
    if (form === "list") message[name] = [];
    else if (form === "map") message[name] = {};
    else if (!form && typeof type === "string") message[name] = scalars[type][1];
  }
  return message;
}

function write(table: Table<Message>, fields: Fields): Uint8Array {
  const writer = new BinaryWriter();
  for (const [number, name, type, form] of table.rows()) {
    const field = fields[name];
    if (field === undefined || (form !== "optional" && isZero(type, field))) continue;
    if (form === "map") {
      for (const [key, value] of Object.entries(field as Fields)) {
        writeValue(writer.tag(number, LengthDelimited), mapEntry, { key, value });
      }
    } else if (form !== "list") writeValue(writer.tag(number, wireTypeOf(type)), type, field);
    else if (wireTypeOf(type) === LengthDelimited) {
      for (const value of field as unknown[]) writeValue(writer.tag(number, LengthDelimited), type, value);
    } else {
      writer.tag(number, LengthDelimited).fork();
      for (const value of field as unknown[]) writeValue(writer, type, value);
      writer.join();
    }
  }
  return writer.finish();
}

function writeValue(writer: BinaryWriter, type: Type, value: unknown): void {
  if (typeof type === "string") writer[type](value as never);
  else writer.bytes(write(type, value as Fields));
}

function isZero(type: Type, field: unknown): boolean {
  return typeof type === "string" && (field === scalars[type][1] || (field as unknown[]).length === 0);
}

function wireTypeOf(type: Type): WireType {
  return typeof type === "string" ? scalars[type][0] : LengthDelimited;
}
