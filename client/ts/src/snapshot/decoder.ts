import { Malformed } from "../wire.js";
import { crc32c } from "./crc32c.js";

/** Four times a view's limit, since removals may lag behind additions while snapshots are partial. */
const maxHeld = 1 << 20;
const entityOverhead = 8;

export interface Header {
  readonly tick: number;
  /** 0 for a full snapshot. */
  readonly base: number;
  readonly hash: number;
  /** Some changes were left out, so the hash does not apply. */
  readonly partial: boolean;
}

export type Outcome = "applied" | "stale" | "unknownBase" | "hashMismatch";

/** Holds a viewer's entities within one epoch. */
export class Decoder {
  tick = 0;
  /** Replaced by each snapshot, and never changed. */
  entities: ReadonlyMap<number, Uint8Array> = new Map();
  private hash = 0;
  private size = 0;

  /** Applies a whole snapshot. Any other outcome, or a Malformed error, changes nothing. */
  apply(header: Header, body: Uint8Array): Outcome {
    if (header.tick <= this.tick) return "stale";
    if (header.base > this.tick) return "unknownBase";
    const full = header.base === 0;
    const entities = new Map(full ? [] : this.entities);
    let [hash, size] = full ? [0, 0] : [this.hash, this.size];
    for (const { id, data } of readRecords(body)) {
      const old = entities.get(id);
      if (old) {
        hash = (hash - crc32c(old, id)) >>> 0;
        size -= old.length + entityOverhead;
      }
      if (data) {
        hash = (hash + crc32c(data, id)) >>> 0;
        size += data.length + entityOverhead;
        entities.set(id, data);
      } else entities.delete(id);
    }
    if (size > maxHeld) throw new Malformed("a view is too large");
    if (!header.partial && hash !== header.hash) return "hashMismatch";
    this.tick = header.tick;
    this.entities = entities;
    this.hash = hash;
    this.size = size;
    return "applied";
  }
}

/** A record without data removes its entity. */
function readRecords(body: Uint8Array): { id: number; data?: Uint8Array }[] {
  let at = 0;
  const uvarint = () => {
    let value = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = body[at++];
      if (byte === undefined) break;
      value += (byte & 0x7f) * 2 ** shift;
      if (byte < 0x80) return value;
    }
    throw new Malformed("a snapshot has a broken number");
  };
  const records = [];
  for (let id = 0; at < body.length; ) {
    const gap = uvarint();
    const length = uvarint() - 1;
    id += gap;
    if (id > 0xffffffff || (gap === 0 && records.length > 0) || at + length > body.length) {
      throw new Malformed("a snapshot has a broken record");
    }
    // A copy, so that an entity that never changes does not pin a whole body.
    records.push(length < 0 ? { id } : { id, data: body.slice(at, at + length) });
    at += Math.max(length, 0);
  }
  return records;
}
