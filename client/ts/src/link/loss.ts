/** The packets, and the losses, that the estimates average over. */
const lossMemory = 128;
const burstMemory = 32;
/** Below this rate a link pays for no repeats. */
const cleanLoss = 0.005;
/** The share of messages that repeats may leave to a resend. */
const residualLoss = 0.0005;
const maxCopies = 6;

/** Estimates how often packets are lost, and how much one loss predicts another. */
export class Loss {
  rate = 0;
  private afterLoss = 0;
  private lastLost = false;

  /** Takes the fate of each packet, in the order sent. */
  add(lost: boolean): void {
    this.rate += (Number(lost) - this.rate) / lossMemory;
    if (this.rate < cleanLoss / 16) this.rate = this.afterLoss = 0;
    if (this.lastLost) this.afterLoss += (Number(lost) - this.afterLoss) / burstMemory;
    this.lastLost = lost;
  }

  /** How many packets in a row must carry something for at most this share of it to be lost. */
  copies(residual = residualLoss): number {
    if (this.rate < cleanLoss) return 1;
    let copies = 1;
    for (let allLost = this.rate; allLost > residual && copies < maxCopies; copies++) {
      allLost *= Math.max(this.rate, this.afterLoss);
    }
    return copies;
  }
}
