import type { Snapshot } from "../gen/rally/wire/v1/wire_pb.js";
import { Fragments } from "../link/fragments.js";
import { fragmentSize, Malformed } from "../wire.js";

/** How many snapshots can be incomplete at once. A further one evicts the oldest. */
const maxOpen = 4;
/** Room for a view at its limit, and the removal of as many other entities. */
const maxFragments = Math.ceil((512 << 10) / fragmentSize);

/** Joins the fragments of one link's snapshots. */
export class Assembler {
  private readonly open = new Map<number, Fragments>();

  /** Returns the body once it is complete. */
  add({ tick: wireTick, fragment, fragments: count, body }: Snapshot): Uint8Array | undefined {
    if (count > maxFragments) throw new Malformed("a snapshot is too large");
    const tick = Number(wireTick);
    const fragments = this.open.get(tick) ?? new Fragments(count);
    fragments.add(fragment, count, body);
    this.open.set(tick, fragments);
    if (!fragments.complete) {
      if (this.open.size > maxOpen) this.open.delete(Math.min(...this.open.keys()));
      return undefined;
    }
    for (const other of this.open.keys()) if (other <= tick) this.open.delete(other);
    return fragments.join();
  }
}
