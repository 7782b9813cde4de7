import type { Changes, Fields } from "../types.js";
import type { Snapshot } from "../updates.js";
import { sameBytes } from "../wire.js";
import { readPacked } from "./packed.js";
import type { Schema, Type } from "./schema.js";
import { ifItFits } from "./values.js";

export type Entities = ReadonlyMap<number, Fields>;

export const noEntities: Entities = new Map();

/** A snapshot's entities as objects, by type. An entity stays the same object until it changes. */
export class View {
  private readonly byType = new Map<string, Map<number, Fields>>();

  constructor(
    readonly schema: Schema,
    private readonly snapshot: Snapshot,
    earlier: View | undefined,
  ) {
    const last = earlier?.schema === schema ? earlier : undefined;
    snapshot.entities.forEach((data, id) => {
      const type = this.typeOf(data);
      if (!type) return;
      const before = last?.snapshot.entities.get(id);
      const value = before && sameBytes(before, data) ? last?.all(type.name).get(id) : decode(type, data);
      if (value) this.byType.set(type.name, (this.byType.get(type.name) ?? new Map()).set(id, value));
    });
  }

  all(type: string): Entities {
    return this.byType.get(type) ?? noEntities;
  }

  /** A copy of an entity, which its caller may change. */
  copy(type: string, id: number): Fields | undefined {
    const data = this.snapshot.entities.get(id);
    const found = data && this.typeOf(data);
    return data && found?.name === type ? decode(found, data) : undefined;
  }

  private typeOf(data: Uint8Array): Type | undefined {
    return this.schema.entities[(data[0] ?? 0) - 1];
  }
}

function decode(type: Type, data: Uint8Array): Fields | undefined {
  return ifItFits(() => readPacked(type, data.subarray(1)));
}

/** Undefined if nothing has changed. */
export function changesBetween(before: Entities, after: Entities): Changes<Fields> | undefined {
  const [added, changed, removed] = [
    new Map<number, Fields>(),
    new Map<number, Fields>(),
    new Map<number, Fields>(),
  ];
  after.forEach((value, id) => {
    if (before.get(id) !== value) (before.has(id) ? changed : added).set(id, value);
  });
  before.forEach((value, id) => {
    if (!after.has(id)) removed.set(id, value);
  });
  return added.size + changed.size + removed.size > 0 ? { added, changed, removed, before } : undefined;
}
