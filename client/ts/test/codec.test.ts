import {
  create,
  type DescField,
  type DescMessage,
  fromBinary,
  type Message,
  ScalarType,
} from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { expect, test } from "vitest";
import { decode, encode, type Table } from "../src/codec.js";
import { file_rally_wire_v1_handshake } from "../src/gen/rally/wire/v1/handshake_pb.js";
import { file_rally_wire_v1_schema } from "../src/gen/rally/wire/v1/schema_pb.js";
import { file_rally_wire_v1_token } from "../src/gen/rally/wire/v1/token_pb.js";
import { EnvelopeSchema, file_rally_wire_v1_wire } from "../src/gen/rally/wire/v1/wire_pb.js";
import * as tables from "../src/gen/tables.js";
import { concat } from "../src/wire.js";
import { FakeNetwork } from "./fake-network.js";
import * as library from "./protobuf.js";

const { random } = new FakeNetwork();
const upTo = (most: number) => Math.floor(random() * most);
const oneOf = <Value>(...values: Value[]) => values[upTo(values.length)];

function scalar(type: ScalarType = ScalarType.INT32) {
  const name = ScalarType[type];
  if (type === ScalarType.BOOL) return random() < 0.5;
  if (type === ScalarType.STRING) return oneOf("", "0", "玩家 é");
  if (type === ScalarType.BYTES) return new Uint8Array(upTo(3)).fill(7);
  if (type === ScalarType.DOUBLE) return oneOf(0, -0.25, 1e300);
  const signed = /^S?INT/.test(name);
  if (name.endsWith("64")) return oneOf(0n, 300n, signed ? -(2n ** 63n) : 2n ** 64n - 1n);
  return oneOf(0, 300, signed ? -(2 ** 31) : 2 ** 32 - 1);
}

function randomFields({ fields }: DescMessage, depth = 0): Record<string, unknown> {
  const one = (field: DescField) =>
    field.message ? randomFields(field.message, depth + 1) : scalar(field.scalar);
  const value = (field: DescField) => {
    if (field.fieldKind === "map") return { phase: "playing" };
    return field.fieldKind === "list" ? Array.from({ length: upTo(3) }, () => one(field)) : one(field);
  };
  const chosen = fields.filter(() => random() < 0.7 - depth / 8);
  return Object.fromEntries(chosen.map((field) => [field.localName, value(field)]));
}

const files = [
  file_rally_wire_v1_handshake,
  file_rally_wire_v1_schema,
  file_rally_wire_v1_token,
  file_rally_wire_v1_wire,
];

test.each(files.flatMap(({ messages }) => messages))(
  "$name is read and written as the library does",
  (schema) => {
    const table: Table<Message> | undefined = Object.values(tables).find(
      ({ typeName }) => typeName === schema.typeName,
    );
    if (!table) throw new Error("it has no table");
    let earlier = new Uint8Array();
    for (let i = 0; i < 50; i++) {
      const fields = randomFields(schema);
      const bytes = library.encode(schema, fields);
      expect(decode(table, bytes)).toEqual(create(schema, fields));
      expect(fromBinary(schema, encode(table, fields))).toEqual(create(schema, fields));
      expect(encode(table, fields)).toHaveLength(bytes.length);
      const merged = concat([earlier, bytes]);
      expect(decode(table, merged)).toEqual(fromBinary(schema, merged));
      earlier = bytes;
    }
  },
);

test("a truncated message throws, unless it is cut between fields", () => {
  const outcome = (read: () => Message) => {
    try {
      return read();
    } catch {
      return "malformed";
    }
  };
  for (let i = 0; i < 10; i++) {
    const whole = library.encode(EnvelopeSchema, randomFields(EnvelopeSchema));
    for (let length = 0; length < whole.length; length++) {
      const bytes = whole.slice(0, length);
      expect(outcome(() => decode(tables.EnvelopeTable, bytes))).toEqual(
        outcome(() => fromBinary(EnvelopeSchema, bytes)),
      );
    }
  }
});

test("messages nest 100 deep", () => {
  const nested = (depth: number): Uint8Array =>
    depth === 1
      ? new Uint8Array()
      : new BinaryWriter()
          .tag(10, WireType.LengthDelimited)
          .bytes(nested(depth - 1))
          .finish();
  expect(decode(tables.FieldTable, nested(100)).reply).toBeDefined();
  expect(() => decode(tables.FieldTable, nested(101))).toThrow(/deeply/);
});
