/** The numbers that the game's Tick.Rand gives in Go: those of math/rand/v2 with its PCG. It needs BigInt. */
export class Random {
  private state: bigint;

  /** @internal */
  constructor(seed: bigint, tick: number) {
    this.state = (seed << BigInt(64)) | low64(BigInt(tick) * BigInt("0x9e3779b97f4a7c15"));
  }

  /** As Uint64 in Go. */
  uint64(): bigint {
    const multiplier = BigInt("0x2360ed051fc65da44385df649fccf645");
    const increment = BigInt("0x5851f42d4c957f2d14057b7ef767814f");
    this.state = BigInt.asUintN(128, this.state * multiplier + increment);
    let high = this.state >> BigInt(64);
    high = low64((high ^ (high >> BigInt(32))) * BigInt("0xda942042e4dd58b5"));
    return low64((high ^ (high >> BigInt(48))) * (this.state | BigInt(1)));
  }

  /** A whole number from 0 up to n, as IntN, Int32N and their like in Go. */
  intN(n: number): number {
    if (!Number.isSafeInteger(n) || n <= 0)
      throw new RangeError(`intN needs a whole number above 0, not ${n}`);
    const bound = BigInt(n);
    const mask = bound - BigInt(1);
    if (!(bound & mask)) return Number(this.uint64() & mask);
    for (;;) {
      const product = this.uint64() * bound;
      if (low64(product) >= low64(-bound) % bound) return Number(product >> BigInt(64));
    }
  }

  /** A number from 0 up to 1, as Float64 in Go. */
  float64(): number {
    return Number(BigInt.asUintN(53, this.uint64())) / 2 ** 53;
  }
}

function low64(value: bigint): bigint {
  return BigInt.asUintN(64, value);
}
