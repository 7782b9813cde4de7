/** The last few samples of a measurement. */
export class Recent {
  private readonly samples: number[] = [];

  constructor(private readonly size: number) {}

  add(sample: number): void {
    if (this.samples.push(sample) > this.size) this.samples.shift();
  }

  /** The sample with this share of the others below it. It looks at the newest `count` alone. */
  quantile(share: number, count = this.size): number {
    const sorted = this.samples.slice(-count).sort((a, b) => a - b);
    return sorted[Math.round(share * (sorted.length - 1))] ?? 0;
  }
}

/** The origin of a clock, which follows its target by making the clock run a little fast or slow. */
export class Origin {
  private target: number;

  /** `slew` is the most by which the clock's speed changes. An error over `jumpMs` is set right at once. */
  constructor(
    private value: number,
    private updated: number,
    private readonly slew: number,
    private readonly jumpMs: number,
  ) {
    this.target = value;
  }

  aim(target: number, now: number): void {
    if (Math.abs(target - this.at(now)) > this.jumpMs) this.value = target;
    this.target = target;
  }

  at(now: number): number {
    const most = Math.max(now - this.updated, 0) * this.slew;
    this.value += Math.min(Math.max(this.target - this.value, -most), most);
    this.updated = now;
    return this.value;
  }
}
