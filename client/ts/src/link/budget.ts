import { maxEnvelope } from "../wire.js";

/** Rates are in bytes a millisecond. */
const minRate = 4.096;
const initialRate = 64 * minRate;
const maxRate = 512 * minRate;
/** How much unused budget may be saved up. */
const burstMs = 100;
/** The shortest time over which delay and delivery are judged. */
const periodMs = 200;
/** The growth in round-trip time at which the rate is cut. */
const queueMs = 60;
/** After so many round trips of raised delay, cuts notwithstanding, the cause is a longer path and not a queue. */
const pathChangeRounds = 4;

/**
 * A token bucket whose rate follows queueing delay. Loss alone never lowers it: on a radio link loss
 * says little about load, and is just when repeats are needed.
 */
export class Budget {
  private rate = initialRate;
  private tokens = this.capacity();
  /** The round-trip time of the path without a queue. */
  private base = Infinity;
  private period = newPeriod(0);
  /** A run of periods whose delay is well above the base. */
  private rise: { began: number; lowest: number; highest: number; rateBefore: number } | undefined;
  private deliveryRate = 0;
  /** The most that the link carried during its last queue. `grown` tells that this is over. */
  private ceiling = 0;
  private grown = false;
  /** No cut follows another before the first can have shown. */
  private holdUntil = 0;

  constructor(private refilled: number) {}

  /** When there will be something to spend. */
  get solventAt(): number {
    return this.tokens >= 1 ? 0 : this.refilled + (2 - this.tokens) / this.rate;
  }

  /** Whether there is room for repeats, which must not hold back a first copy. */
  get spare(): boolean {
    const { waited } = this.period;
    const queueing = waited < Infinity && waited - this.base >= queueMs;
    return !queueing && this.tokens >= this.capacity() / 2;
  }

  refill(now: number): void {
    this.tokens = Math.min(this.tokens + this.rate * (now - this.refilled), this.capacity());
    this.refilled = now;
  }

  /** It may overdraw by a second's worth, since acknowledgements and inputs cannot wait. */
  spend(bytes: number): void {
    this.tokens = Math.max(this.tokens - bytes, -1000 * this.rate);
  }

  /** Counts a packet whose fate was learnt. Lost ones count too, or loss would deepen each cut. */
  settle(bytes: number): void {
    this.period.settled += bytes;
  }

  /** Takes a round trip and its bytes, whose own time on a thin link would pass for a queue. */
  observe(sample: number, bytes: number, now: number): void {
    if (this.base === Infinity) this.period = newPeriod(now);
    const { period } = this;
    this.base = Math.min(this.base, sample);
    period.lowest = Math.min(period.lowest, sample);
    period.waited = Math.min(period.waited, sample - bytes / this.rate);
    const span = now - period.began;
    if (span < periodMs) return;
    this.period = newPeriod(now);
    // A period holds few packets of a thin link, so the better of two is the safer measure.
    const carried = Math.max(this.deliveryRate, period.settled / span);
    this.deliveryRate = period.settled / span;
    this.followPath(period.lowest, now);

    const queued = period.waited - this.base;
    if (queued < queueMs / 2) this.grow(Math.min(span / periodMs, 3));
    else if (queued >= queueMs && now >= this.holdUntil) {
      this.cut(queued, carried);
      this.holdUntil = now + period.lowest + periodMs;
    }
  }

  /** Growth is slow around the rate at which the link was last full, so that the queue found there is short. */
  private grow(periods: number): void {
    const nearlyFull = this.rate > 0.8 * this.ceiling && this.rate < 1.5 * this.ceiling;
    this.setRate(this.rate * (1 + (nearlyFull ? 0.04 : 0.15) * periods));
    this.grown = true;
  }

  /** The longer the queue, the more of the link is left free to drain it. */
  private cut(queuedMs: number, carried: number): void {
    this.ceiling = Math.max(this.grown ? 0 : this.ceiling, carried);
    this.grown = false;
    this.setRate(Math.min(Math.max(1 - queuedMs / 1000, 0.5), 0.85) * Math.min(this.rate, carried));
    this.tokens = Math.min(this.tokens, 0);
  }

  /** Raises the base once a rise in delay has outlasted the cuts that would drain a queue. */
  private followPath(delay: number, now: number): void {
    const rise = this.rise ?? { began: now, lowest: delay, highest: delay, rateBefore: this.rate };
    rise.lowest = Math.min(rise.lowest, delay);
    rise.highest = Math.max(rise.highest, delay);
    this.rise = delay < this.base + queueMs / 2 ? undefined : rise;
    if (!this.rise || now - rise.began < pathChangeRounds * (delay + periodMs)) return;
    this.base = rise.lowest;
    this.rise = undefined;
    // The cuts made no difference, so they are undone.
    if (rise.highest < this.base + queueMs) this.setRate(Math.max(this.rate, rise.rateBefore));
  }

  private setRate(rate: number): void {
    this.rate = Math.min(Math.max(rate, minRate), maxRate);
  }

  private capacity(): number {
    return Math.max(this.rate * burstMs, maxEnvelope);
  }
}

/** A period is judged by its lowest sample, which jitter does not raise and a standing queue does. */
function newPeriod(began: number) {
  return { began, lowest: Infinity, waited: Infinity, settled: 0 };
}
