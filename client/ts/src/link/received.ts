export const ackBits = 32;
const replayWindow = 256;

/** Remembers which recent packets have arrived. */
export class Received {
  highest = 0;
  /** Each slot holds the last seq that fell on it. */
  private readonly slots = new Float64Array(replayWindow + 1);

  /** False for a repeat, and for a packet too old to tell. */
  isNew(seq: number): boolean {
    return seq > 0 && seq >= this.highest - replayWindow && !this.has(seq);
  }

  add(seq: number): void {
    this.slots[seq % this.slots.length] = seq;
    this.highest = Math.max(this.highest, seq);
  }

  bits(): number {
    let bits = 0;
    for (let n = 0; n < Math.min(ackBits, this.highest - 1); n++) {
      if (this.has(this.highest - 1 - n)) bits |= 1 << n;
    }
    return bits >>> 0;
  }

  private has(seq: number): boolean {
    return this.slots[seq % this.slots.length] === seq;
  }
}

export function acknowledges(ack: number, bits: number, seq: number): boolean {
  return seq === ack || (seq < ack && ack - seq <= ackBits && ((bits >>> (ack - 1 - seq)) & 1) === 1);
}
