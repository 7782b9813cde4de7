// Checks a game's schema, from any source. docs/typed-format.md has the rules.
import { decode } from "../codec.js";
import { type Field as Described, FieldKind } from "../gen/rally/wire/v1/schema_pb.js";
import { SchemaTable } from "../gen/tables.js";
import { crc32c } from "../snapshot/crc32c.js";
import { Malformed } from "../wire.js";
import { type Scalar, scalarOf } from "./scalar.js";

const maxSize = 16 << 10;
const maxEntityTypes = 255;
const maxDepth = 8;
/** Bounds a string and a list, and the values in a type's zero value. */
const maxLength = 64 << 10;
/** No name can be `__proto__`, so each is safe as the key of a plain object. */
const validName = /^[A-Za-z][A-Za-z0-9_]{0,63}$/;

interface Common {
  readonly name: string;
  /** Names the field in errors, such as "Ship.guns[].heat". */
  readonly path: string;
  readonly tag: number;
  /** It is tagged lerp, or something that holds it or is within it is. */
  readonly blends: boolean;
  /** Counts the values in its zero value, which a reader builds from no bytes at all. */
  readonly values: number;
}

export interface Struct extends Common {
  readonly kind: "struct";
  readonly fields: readonly Field[];
}

export interface List extends Common {
  readonly kind: "list";
  readonly element: Field;
  /** For an array this is `max`, and otherwise 0. */
  readonly min: number;
  readonly max: number;
}

export interface Text extends Common {
  readonly kind: "string";
  readonly max: number;
}

export type Field = Struct | List | Text | (Common & { readonly kind: "scalar"; readonly scalar: Scalar });

export interface Type extends Struct {
  readonly reply: Struct | undefined;
}

export interface Schema {
  readonly entities: readonly Type[];
  readonly input: Type | undefined;
  readonly commands: readonly Type[];
  readonly events: readonly Type[];
}

/** It throws if the schema breaks a rule. */
export function parseSchema(encoded: Uint8Array): Schema {
  if (encoded.length > maxSize) throw new Malformed("it is too large");
  const { entities, input, commands, events } = decode(SchemaTable, encoded);
  if (entities.length > maxEntityTypes) throw new Malformed("it has too many types of entity");
  return {
    entities: distinct(entities.map(compileType)),
    input: input && compileType(input),
    commands: distinct(commands.map(compileType)),
    events: distinct(events.map(compileType)),
  };
}

/** The low half of a name's CRC-32C. */
function tagOf(name: string): number {
  return crc32c(Uint8Array.from(name, (letter) => letter.charCodeAt(0))) & 0xffff;
}

function checked(name: string): string {
  if (!validName.test(name)) throw new Malformed(`${JSON.stringify(name.slice(0, 80))} is not a valid name`);
  return name;
}

function distinct<T extends { readonly tag: number }>(all: T[]): T[] {
  if (new Set(all.map(({ tag }) => tag)).size < all.length) throw new Malformed("two names have one tag");
  return all;
}

function compileType(described: Described): Type {
  const type = compile(described, checked(described.name), 0, false);
  if (type.kind !== "struct" || described.reply?.reply) throw new Malformed(`${type.path} is not a type`);
  return { ...type, reply: described.reply && compileType(described.reply) };
}

function compile(described: Described, path: string, depth: number, withinLerp: boolean): Field {
  const { name, kind, fields, typeName } = described;
  const [min, max, lerp] = [Number(described.min), Number(described.max), withinLerp || described.lerp];
  const common = { name, path, tag: tagOf(name), blends: lerp, values: 1 };
  const need = (holds: unknown) => {
    if (!holds) throw new Malformed(`${path} has a kind, range or depth that this client does not know`);
  };
  need(depth <= maxDepth && (typeName === "" || checked(typeName)));
  if (kind === FieldKind.STRUCT) {
    const parts = distinct(
      fields.map((part) => compile(part, `${path}.${checked(part.name)}`, depth + 1, lerp)),
    );
    const values = parts.reduce((sum, part) => sum + part.values, 1);
    // An empty one would take no bytes, so a list of them could be as long as it liked.
    need(values <= maxLength && (depth === 0 || parts.length > 0));
    return { ...common, kind: "struct", fields: parts, values, blends: parts.some(({ blends }) => blends) };
  }
  if (kind === FieldKind.LIST && fields[0]) {
    const element = compile(fields[0], `${path}[]`, depth + 1, lerp);
    const values = 1 + min * element.values;
    need(
      fields.length === 1 &&
        max >= 1 &&
        max <= maxLength &&
        (min === 0 || min === max) &&
        values <= maxLength,
    );
    return { ...common, kind: "list", element, min, max, values, blends: element.blends };
  }
  if (kind === FieldKind.STRING) {
    need(max >= 1 && max <= maxLength);
    return { ...common, kind: "string", max, blends: false };
  }
  const names =
    kind === FieldKind.ENUM ? described.names.map((name) => ({ name, tag: tagOf(checked(name)) })) : [];
  const scalar = scalarOf(described, distinct(names));
  if (!scalar) throw new Malformed(`${path} has a kind, size or range that this client does not know`);
  return { ...common, kind: "scalar", scalar };
}
