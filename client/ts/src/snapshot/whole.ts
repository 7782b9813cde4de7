import { ByteReader } from "../bytes.js";
import { Malformed, maxId } from "../wire.js";
import type { Merger } from "./merger.js";

/** Reads a body that holds each changed entity whole, as nodes without the delta format send. */
export function readWhole(body: Uint8Array, merger: Merger): void {
  const reader = new ByteReader(body);
  for (let id = 0, first = true; !reader.done; first = false) {
    const gap = reader.uvarint();
    const length = reader.uvarint() - 1;
    id += gap;
    if (id > maxId || (gap === 0 && !first)) throw new Malformed("a snapshot has a broken record");
    if (length < 0) merger.remove(id);
    else merger.put(id, reader.take(length));
  }
}
