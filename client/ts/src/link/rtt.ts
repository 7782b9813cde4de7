import type { Settings } from "../settings.js";

/** Estimates the round-trip time as RFC 6298 does, and jitter as RFC 3550 does. */
export class Rtt {
  smoothed = 0;
  jitter = 0;
  latest: number | undefined;
  private variation = 0;

  constructor(private readonly settings: Settings) {}

  add(sample: number): void {
    if (this.latest === undefined) {
      this.smoothed = sample;
      this.variation = sample / 2;
    } else {
      this.variation += (Math.abs(this.smoothed - sample) - this.variation) / 4;
      this.smoothed += (sample - this.smoothed) / 8;
      this.jitter += (Math.abs(this.latest - sample) - this.jitter) / 16;
    }
    this.latest = sample;
  }

  /** How much later than a packet its successor must have left before a gap means loss. */
  reordering(): number {
    return Math.max(this.smoothed / 8, 2 * this.jitter, 2);
  }

  /** The retransmission time-out, doubled for each earlier one. */
  timeout(earlier = 0): number {
    const { minRtoMs, maxRtoMs } = this.settings;
    return Math.min(Math.max(this.smoothed + 4 * this.variation, minRtoMs) * 2 ** earlier, maxRtoMs);
  }
}
