import { readDelta } from "./delta.js";
import { type Held, Merger } from "./merger.js";
import { Arrivals } from "./pieces.js";
import { readWhole } from "./whole.js";

const maxRevision = 4095;

export interface Header {
  readonly tick: number;
  /** Counts the earlier snapshots of the tick. */
  readonly revision?: number;
  /** 0 for a full snapshot. */
  readonly base: number;
  readonly hash: number;
  /** Some changes were left out, so the hash does not apply. */
  readonly partial: boolean;
}

export type Outcome = "applied" | "stale" | "unknownBase" | "hashMismatch";

/** A number that orders the snapshots of an epoch. */
export function stampOf(tick: number, revision: number): number {
  return tick * (maxRevision + 1) + Math.min(revision, maxRevision);
}

/** Holds a viewer's entities on one link. */
export class Decoder {
  tick = 0;
  revision = 0;
  private held: Held = { entities: new Map(), hash: 0, size: 0 };
  private arrivals = new Arrivals();

  constructor(private readonly format: "whole" | "delta" = "whole") {}

  /** Replaced by each snapshot, and never changed. */
  get entities(): ReadonlyMap<number, Uint8Array> {
    return this.held.entities;
  }

  /** Applies a whole snapshot. Any other outcome, or a Malformed error, leaves the entities as they were. */
  apply({ tick, revision = 0, base, hash, partial }: Header, body: Uint8Array): Outcome {
    if (stampOf(tick, revision) <= stampOf(this.tick, this.revision)) return "stale";
    if (base > this.tick) return "unknownBase";
    const merger = new Merger(this.held, base === 0);
    if (merger.full) this.arrivals = new Arrivals();
    if (this.format === "delta") readDelta(body, merger, this.arrivals);
    else readWhole(body, merger);
    if (!partial && merger.hash !== hash) return "hashMismatch";
    this.tick = tick;
    this.revision = revision;
    this.held = { entities: merger.entities, hash: merger.hash, size: merger.size };
    return "applied";
  }
}
