import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { describe, expect, test } from "vitest";
import { FieldKind, FieldSchema, SchemaSchema } from "../src/gen/rally/wire/v1/schema_pb.js";
import { schemaHash } from "../src/link/schema-pieces.js";
import { blend } from "../src/typed/blend.js";
import { packed, readPacked } from "../src/typed/packed.js";
import { parseSchema, type Schema, type Type } from "../src/typed/schema.js";
import { message, readMessage } from "../src/typed/tagged.js";
import { Malformed } from "../src/wire.js";
import { FakeNetwork } from "./fake-network.js";
import { encode } from "./protobuf.js";
import { bytes, hex, mutated, vectors } from "./vectors.js";

type Vector = Record<"check" | "type" | "bytes" | "from" | "field", string> &
  Record<"hash" | "at" | "fraction", number> & { to: string | number; value: unknown; valid: boolean };

const all = vectors<Vector>("typed.json");
const encoded = bytes(all[0]?.bytes ?? "");
const schema = parseSchema(encoded);

function typeOf(name: string): Type {
  const type = schema.commands.find((command) => command.name === name);
  if (!type) throw new Error(`there is no ${name}`);
  return type;
}

function orNull<T>(read: () => T): T | null {
  try {
    return read() ?? null;
  } catch (error) {
    expect(error).toBeInstanceOf(Malformed);
    return null;
  }
}

function parsed(data: Uint8Array): Schema | undefined {
  try {
    return parseSchema(data);
  } catch {
    return undefined;
  }
}

// toEqual would take a field called constructor for the object's class.
const text = (value: unknown) =>
  JSON.stringify(value, (_, part) => {
    if (typeof part === "bigint") return `${part}n`;
    return part && typeof part === "object" && !Array.isArray(part)
      ? Object.entries(part).sort(([a], [b]) => a.localeCompare(b))
      : part;
  });

const checks: Record<string, (vector: Vector) => [got: unknown, want: unknown]> = {
  schema: (v) => [schemaHash(bytes(v.bytes)), v.hash],
  changeSchema: (v) => [!!parsed(encoded.map((byte, at) => (at === v.at ? Number(v.to) : byte))), v.valid],
  readPacked: (v) => [orNull(() => readPacked(typeOf(v.type), bytes(v.bytes))), v.value],
  readTagged: (v) => [orNull(() => readMessage(typeOf(v.type), bytes(v.bytes))), v.value],
  writePacked: (v) => [hex(packed(typeOf(v.type), v.value)), v.bytes],
  writeTagged: (v) => [hex(message(typeOf(v.type), v.value)), v.bytes],
  refuse(v) {
    try {
      return [message(typeOf(v.type), v.value), v.field];
    } catch (error) {
      return [error instanceof RangeError && error.message.split(" ")[0], v.field];
    }
  },
  blend(v) {
    const type = typeOf(v.type);
    const [from, to] = [readPacked(type, bytes(v.from)), readPacked(type, bytes(String(v.to)))];
    return [hex(packed(type, blend(type, from, to, v.fraction))), v.bytes];
  },
};

test.each(Array.from(new Set(all.map(({ check }) => check))))("%s does as Go does", (check) => {
  for (const vector of all.filter((other) => other.check === check)) {
    const [got, want] = checks[check]?.(vector) ?? ["no such check", check];
    expect.soft(text(got), text(vector)).toBe(text(want));
  }
});

test.each([
  ["Numbers", { level: 5.5 }, "Numbers.level must be a whole number from 5 to 300"],
  ["Numbers", { x: Number.NaN }, "Numbers.x must be a number from -100 to 4000"],
  ["Numbers", { x: "3" }, "Numbers.x must be a number"],
  ["Numbers", { turn: Infinity }, "Numbers.turn must be a finite number"],
  ["Numbers", { on: 1 }, "Numbers.on must be true or false"],
  ["Numbers", { unsigned: -1n }, "Numbers.unsigned must be a whole number from 0 to 18446744073709551615"],
  ["Numbers", { mood: "toString" }, "Numbers.mood must be one of calm, angry, constructor"],
  ["Things", { name: "\ud83c" }, "Things.name must be a string of at most 8 bytes"],
  ["Things", { home: null }, "Things.home must be an object"],
  ["Things", { path: [{ x: 1e6 }] }, "Things.path[].x must be a whole number"],
])("a command of the type %s refuses %o", (type, value, error) => {
  expect(() => message(typeOf(type), value)).toThrow(error);
});

test("an input takes NaN as zero, and a typed array as a list", () => {
  const numbers = typeOf("Numbers");
  const given = {
    x: Number.NaN,
    level: Number.NaN,
    turn: Infinity,
    small: -Infinity,
    pair: Uint16Array.of(4, 5),
  };
  const value = readPacked(numbers, packed(numbers, given));
  expect(value).toMatchObject({ x: 0, level: 5, turn: 0, small: -128, pair: [4, 5] });
});

describe("a schema", () => {
  type Field = MessageInitShape<typeof FieldSchema>;
  const flag = (name: string) => create(FieldSchema, { name, kind: FieldKind.BOOL, size: 1 });
  const struct = (name: string, ...fields: Field[]): Field => ({ name, kind: FieldKind.STRUCT, fields });
  const array = (length: number, element: Field): Field => {
    return { name: "a", kind: FieldKind.LIST, min: BigInt(length), max: BigInt(length), fields: [element] };
  };
  const nested = (depth: number): Field => (depth === 0 ? flag("a") : struct("a", nested(depth - 1)));
  const many = (count: number) => Array.from({ length: count }, (_, i) => struct(`T${i}`));
  const padded = (length: number) => [{ ...struct("T"), names: ["x".repeat(length - 11)] }];

  test.each([
    ["a name that reaches a prototype", [struct("T", flag("proto__"))], [struct("T", flag("__proto__"))]],
    ["two fields of one name", [struct("T", flag("a"), flag("b"))], [struct("T", flag("a"), flag("a"))]],
    ["more than 8 levels", [nested(8)], [nested(9)]],
    ["more than 255 types of entity", many(255), many(256)],
    ["more than 16 KiB", padded(16 << 10), padded((16 << 10) + 1)],
    [
      "huge arrays",
      [struct("T", array(255, array(255, flag(""))))],
      [struct("T", array(256, array(256, flag(""))))],
    ],
  ])("may not have %s", (_, within, beyond) => {
    expect(parsed(encode(SchemaSchema, { entities: within }))).toBeDefined();
    expect(() => parseSchema(encode(SchemaSchema, { entities: beyond }))).toThrow(Malformed);
  });

  test("that is damaged is refused, or else reads any bytes to a value that it writes and reads again", () => {
    const samples = all.filter(({ check }) => check.startsWith("write")).map((v) => bytes(v.bytes));
    let read = 0;
    for (let seed = 1; seed <= 3000; seed++) {
      const { random } = new FakeNetwork(seed);
      const fuzzed = seed % 10 === 0 ? schema : parsed(mutated(encoded, random));
      for (const type of fuzzed ? [...fuzzed.entities, ...fuzzed.commands] : []) {
        const data = mutated(samples[Math.floor(random() * samples.length)] ?? encoded, random);
        for (const value of [orNull(() => readPacked(type, data)), orNull(() => readMessage(type, data))]) {
          if (!value) continue;
          read++;
          expect(text(readPacked(type, packed(type, value))), `seed ${seed}`).toBe(text(value));
          expect(text(readMessage(type, message(type, value))), `seed ${seed}`).toBe(text(value));
        }
      }
    }
    expect(read).toBeGreaterThan(50);
  });
});
