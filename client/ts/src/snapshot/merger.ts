import { Malformed, maxView, sameBytes } from "../wire.js";
import { crc32c } from "./crc32c.js";

/** Removals may lag behind additions while snapshots are partial. */
const maxHeld = 4 * maxView;
const entityOverhead = 8;

export interface Held {
  readonly entities: ReadonlyMap<number, Uint8Array>;
  readonly hash: number;
  readonly size: number;
}

/** Makes a viewer's next entities from its last, and the records of a body. */
export class Merger implements Held {
  readonly entities: Map<number, Uint8Array>;
  hash: number;
  size: number;

  /** With `full`, an entity for which there is no record is gone. */
  constructor(
    private readonly last: Held,
    readonly full: boolean,
  ) {
    this.entities = new Map(full ? [] : last.entities);
    this.hash = full ? 0 : last.hash;
    this.size = full ? 0 : last.size;
  }

  remove(id: number): void {
    this.discount(id);
    this.entities.delete(id);
  }

  put(id: number, data: Uint8Array): void {
    const old = this.last.entities.get(id);
    const unchanged = old && sameBytes(old, data);
    if (unchanged && !this.full) return;
    this.discount(id);
    // A copy, so that an entity that never changes does not pin a whole body.
    this.entities.set(id, unchanged ? old : data.slice());
    this.hash = (this.hash + crc32c(data, id)) >>> 0;
    this.size += data.length + entityOverhead;
    if (this.size > maxHeld) throw new Malformed("a view is too large");
  }

  private discount(id: number): void {
    const old = this.entities.get(id);
    if (!old) return;
    this.hash = (this.hash - crc32c(old, id)) >>> 0;
    this.size -= old.length + entityOverhead;
  }
}
