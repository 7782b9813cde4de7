import type { Snapshot } from "../gen/rally/wire/v1/wire_pb.js";
import { Fragments } from "../link/fragments.js";
import { fragmentSize, Malformed } from "../wire.js";
import { stampOf } from "./decoder.js";

/** How many snapshots can be incomplete at once. A further one evicts the oldest. */
const maxOpen = 4;
/** Room for a view at its limit, and the removal of as many other entities. */
const maxFragments = Math.ceil((512 << 10) / fragmentSize);

/** Joins the fragments of one link's snapshots. */
export class Assembler {
  private readonly open = new Map<number, Fragments>();

  /** Returns the body once it is complete. */
  add({ tick, revision, fragment, fragments: count, body }: Snapshot): Uint8Array | undefined {
    if (count > maxFragments) throw new Malformed("a snapshot is too large");
    const stamp = stampOf(Number(tick), revision);
    const fragments = this.open.get(stamp) ?? new Fragments(count);
    fragments.add(fragment, count, body);
    this.open.set(stamp, fragments);
    if (!fragments.complete) {
      if (this.open.size > maxOpen) this.open.delete(Math.min(...Array.from(this.open.keys())));
      return undefined;
    }
    for (const other of this.open.keys()) if (other <= stamp) this.open.delete(other);
    return fragments.join();
  }
}
