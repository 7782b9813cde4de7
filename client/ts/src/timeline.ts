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
  /** The tick that is shown. */
  readonly tick: number;
}

interface Entry {
  readonly snapshot: Snapshot;
  /** The match slept after it, so nothing moved until just before the next. */
  rests: boolean;
}

/** The interpolation buffer of one link. It shows tick n at origin + n × period. */
export class Timeline {
  private readonly entries: Entry[] = [];
  private arrivals = new Recent(60);
  private readonly spacings = new Recent(6);
  private origin: Origin | undefined;

  constructor(
    private readonly periodMs: number,
    private readonly settings: Settings,
  ) {}

  add(snapshot: Snapshot, level: Level, now: number, asleep = false): void {
    const { entries } = this;
    if (entries[entries.length - 1]?.snapshot.tick === snapshot.tick) entries.pop();
    const previous = entries[entries.length - 1];
    if (entries.push({ snapshot, rests: asleep }) > kept) entries.shift();
    if (previous?.rests) {
      // Clocks drift apart in a long sleep.
      this.arrivals = new Recent(60);
      this.origin = undefined;
    }
    // One that was sent again, or long after its tick, says nothing of the link's delay.
    if (asleep) return;
    if (previous && !previous.rests) {
      this.spacings.add(Math.min(snapshot.tick - previous.snapshot.tick, maxSpacingTicks));
    }
    this.arrivals.add(now - snapshot.tick * this.periodMs);

    const arrival = Math.min(this.arrivals.quantile(0.9), this.arrivals.quantile(0, 8) + maxJitterMs);
    // One spacing back there is a snapshot on either side. Two back, even if one is lost.
    const buffer = this.spacings.quantile(0.8) * (level === "good" ? 1 : 2) * this.periodMs;
    const target = arrival + buffer + this.settings.interpolationMarginMs;
    this.origin ??= new Origin(target, now, 0.1, maxJitterMs);
    this.origin.aim(target, now);
  }

  /** Notes that the match sleeps after the newest snapshot. */
  rest(): void {
    const newest = this.entries[this.entries.length - 1];
    if (newest) newest.rests = true;
  }

  /** Undefined if there is no clock to go by. The newest snapshot is then the one to show. */
  at(now: number, level: Level): Moment | undefined {
    const { entries } = this;
    const newest = entries[entries.length - 1];
    if (!newest || !this.origin) return undefined;
    const reachMs = newest.rests
      ? 0
      : this.settings.extrapolationMs * (level === "poor" || level === "bad" ? 2 : 1);
    const limit = newest.snapshot.tick + reachMs / this.periodMs;
    const tick = Math.min((now - this.origin.at(now)) / this.periodMs, limit);
    const next = entries.find(({ snapshot }) => snapshot.tick >= tick) ?? newest;
    const last = entries[entries.indexOf(next) - 1];
    const to = next.snapshot;
    if (!last) return still(to);
    const start = Math.max(last.snapshot.tick, last.rests ? to.tick - (this.spacings.quantile(0.5) || 1) : 0);
    if (tick <= start) return still(last.snapshot);
    return { from: last.snapshot, to, fraction: (tick - start) / (to.tick - start), tick };
  }
}

export function still(snapshot: Snapshot): Moment {
  return { from: snapshot, to: snapshot, fraction: 1, tick: snapshot.tick };
}
