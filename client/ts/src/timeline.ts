import type { Settings } from "./settings.js";
import { Origin, Recent } from "./steering.js";
import type { Level, Snapshot } from "./updates.js";

const kept = 64;
/** The most that late snapshots can lengthen the buffer. A backlog after a stall is later still. */
const maxJitterMs = 250;
const maxSpacingTicks = 12;

/** Two snapshots, and how far from the first to the second to draw. */
export interface Moment {
  readonly from: Snapshot;
  readonly to: Snapshot;
  readonly fraction: number;
}

/** The interpolation buffer of one link. It shows tick n at origin + n × period. */
export class Timeline {
  private readonly snapshots: Snapshot[] = [];
  private readonly arrivals = new Recent(60);
  private readonly spacings = new Recent(6);
  private origin: Origin | undefined;

  constructor(
    private readonly periodMs: number,
    private readonly settings: Settings,
  ) {}

  add(snapshot: Snapshot, level: Level, now: number): void {
    const previous = this.snapshots[this.snapshots.length - 1];
    if (previous) this.spacings.add(Math.min(snapshot.tick - previous.tick, maxSpacingTicks));
    if (this.snapshots.push(snapshot) > kept) this.snapshots.shift();
    this.arrivals.add(now - snapshot.tick * this.periodMs);

    const arrival = Math.min(this.arrivals.quantile(0.9), this.arrivals.quantile(0, 8) + maxJitterMs);
    // One spacing back there is a snapshot on either side. Two back, even if one is lost.
    const buffer = this.spacings.quantile(0.8) * (level === "good" ? 1 : 2) * this.periodMs;
    const target = arrival + buffer + this.settings.interpolationMarginMs;
    this.origin ??= new Origin(target, now, 0.1, maxJitterMs);
    this.origin.aim(target, now);
  }

  at(now: number, level: Level): Moment | undefined {
    const { snapshots } = this;
    const newest = snapshots[snapshots.length - 1];
    if (!newest || !this.origin) return undefined;
    const reachMs = this.settings.extrapolationMs * (level === "poor" || level === "bad" ? 2 : 1);
    const tick = Math.min((now - this.origin.at(now)) / this.periodMs, newest.tick + reachMs / this.periodMs);
    const to = snapshots.find((snapshot) => snapshot.tick >= tick) ?? newest;
    const from = snapshots[snapshots.indexOf(to) - 1] ?? to;
    return { from, to, fraction: from === to ? 1 : (tick - from.tick) / (to.tick - from.tick) };
  }
}
