import type { InputReport } from "./gen/rally/wire/v1/wire_pb.js";
import type { Cargo } from "./link/conn.js";
import type { Settings } from "./settings.js";
import { Origin, Recent } from "./steering.js";
import { maxInput, sameBytes, uint64 } from "./wire.js";

/** The most ticks that prediction replays. */
const kept = 120;
/** The server takes inputs up to 12 ticks ahead. */
const maxLeadTicks = 9;
const lossy = 0.02;
/** Each report of misses that the timed inputs do not explain adds a step to the lead. */
const cautionStepMs = 4;
const maxCautionMs = 20;
/** Caution wears off by this share of the time that passes, so such misses settle at one in 8 s. */
const cautionFade = 1 / 2000;

/** What the app last set, and the tick that was on its screen then. */
export interface HeldInput {
  readonly data: Uint8Array;
  readonly saw: number;
}

export interface SentInput extends HeldInput {
  readonly tick: number;
  /** The clock's origin when the input was made. */
  readonly origin: number;
}

/**
 * Makes one input a tick, each just early enough to reach the server before its tick runs.
 *
 * The input of tick n leaves at origin + n × period. A report of how early one arrived gives the
 * latest origin that would have been in time. That does not depend on the steering since, so there
 * is no feedback loop to oscillate.
 */
export class Inputs {
  private history: SentInput[] = [];
  private origin: Origin | undefined;
  private readonly inTime = new Recent(60);
  private lastTick = 0;
  private reported = 0;
  /** Reports come with snapshots, so they never time an input that is always held up between two. This lead is for those. */
  private cautionMs = 0;

  constructor(
    private readonly periodMs: number,
    private readonly settings: Settings,
  ) {}

  /** Inputs have missed their ticks, although the one that was timed came early. */
  missedUnseen(): void {
    this.cautionMs = Math.min(this.cautionMs + cautionStepMs, maxCautionMs);
  }

  /** `repairMs` is the time to leave for the copies that make a lost input good. */
  steer(report: InputReport, rttMs: number, repairMs: number, now: number): void {
    const margin = this.settings.inputMarginMs + Math.max(repairMs, this.cautionMs);
    if (!this.origin || this.lastTick === 0) {
      const guess = now - rttMs - (Number(report.tick) + 1) * this.periodMs - margin;
      this.origin = new Origin(guess, now, 0.05, 3 * this.periodMs);
    }
    const sent = this.history.find(({ tick }) => tick === Number(report.newestInput));
    if (!sent || sent.tick === this.reported) return;
    this.reported = sent.tick;
    this.inTime.add(sent.origin + report.earlyUs / 1000);
    const earliest = this.inTime.quantile(0, 3) - maxLeadTicks * this.periodMs;
    // One straggler is ignored, and half the spread again covers the stragglers not yet seen.
    const slow = this.inTime.quantile(0.02);
    const spread = this.inTime.quantile(0.5) - slow;
    this.origin.aim(Math.max(slow - spread / 2 - margin, earliest), now);
  }

  /** When the next input is due. */
  deadline(now: number): number {
    return this.origin ? this.origin.at(now) + (this.lastTick + 1) * this.periodMs : Infinity;
  }

  /** Gives the held input to every tick that has come due, and returns how many did. */
  sample(held: HeldInput, now: number): number {
    if (!this.origin) return 0;
    const origin = this.origin.at(now);
    const current = Math.floor((now - origin) / this.periodMs);
    // The clock went so far back that the server cannot have filed the inputs since.
    if (current < this.lastTick - maxLeadTicks) {
      this.history = this.history.filter(({ tick }) => tick < current);
      this.lastTick = current - 1;
    }
    const first = Math.max(this.lastTick ? this.lastTick + 1 : current, current - kept + 1, 1);
    for (let tick = first; tick <= current; tick++) {
      if (this.history.push({ ...held, tick, origin }) > kept) this.history.shift();
      this.lastTick = tick;
      this.cautionMs = Math.max(this.cautionMs - this.periodMs * cautionFade, 0);
    }
    return Math.max(current - first + 1, 0);
  }

  /** The newest inputs: 4 of them, or 8 under loss or when that many are new. `compact` leaves out repeats. */
  cargo(round: number, loss: number, fresh: number, compact: boolean): Cargo["inputs"] {
    const newest = this.history.slice(loss >= lossy || fresh > 2 ? -8 : -4).reverse();
    const data: Uint8Array[] = [];
    let same = 0;
    newest.forEach((input, age) => {
      const newer = data[data.length - 1];
      if (compact && newer && sameBytes(newer, input.data)) same |= 1 << age;
      else data.push(input.data);
    });
    return {
      tick: uint64(this.lastTick),
      data,
      same,
      viewLags: Uint8Array.from(newest, ({ tick, saw }) =>
        saw ? Math.min(Math.max(tick - saw, 0), 255) : 0,
      ),
      round,
    };
  }

  /** The inputs that a snapshot of this tick has not seen, oldest first. */
  after(tick: number): SentInput[] {
    return this.history.filter((input) => input.tick > tick);
  }

  /** Forgets inputs that the server will not apply. */
  clear(): void {
    this.history = [];
  }
}

export function checkInput(data: Uint8Array): void {
  if (data.length > maxInput)
    throw new RangeError(`an input of ${data.length} bytes is over the limit of ${maxInput}`);
}
