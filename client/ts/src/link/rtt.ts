import type { Settings } from "../settings.js";

/** Estimates the round-trip time as RFC 6298 does, and jitter as RFC 3550 does. */
export class Rtt {
  smoothed = 0;
  jitter = 0;
  private variation = 0;
  private latest: number | undefined;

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

  /** The retransmission time-out, doubled for each earlier one. */
  timeout(earlier = 0): number {
    const { minRtoMs, maxRtoMs } = this.settings;
    return Math.min(Math.max(this.smoothed + 4 * this.variation, minRtoMs) * 2 ** earlier, maxRtoMs);
  }
}
