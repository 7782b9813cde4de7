import { fragmentSize, windowBytes, windowMessages } from "../wire.js";
import type { Budget } from "./budget.js";
import type { Loss } from "./loss.js";
import type { Outbox, Reliable } from "./outbox.js";
import type { Rtt } from "./rtt.js";

/** The most that a Message's fields other than its payload can take. */
const partOverhead = 32;
/** Keeps copies out of packets that leave together, and would be lost together. */
const repeatSpacingMs = 4;
/** How long a repeat waits for a packet to ride in. */
const repeatWaitMs = 16;

/** A message, or one fragment of it, on its way over one link. */
export interface Part {
  readonly number: number;
  readonly message: Reliable;
  readonly fragment: number;
  /** 0 for a message that was not cut. */
  readonly fragments: number;
  readonly payload: Uint8Array;
  /** The packets that have carried it since it was last known to be lost. At 0 it is due. */
  copies: number;
  /** When the first and the last of those left. */
  firstSent: number;
  lastSent: number;
  lastSeq: number;
  timeouts: number;
  /** How often it was lost while later packets arrived. */
  losses: number;
  acked: boolean;
}

/** The stretch of an outbox that is inside the server's window, and how far each part has got. */
export class Flights {
  /** The most time-outs, and the most losses, that any part has had. */
  worstTimeouts = 0;
  worstLosses = 0;
  private parts: Part[] = [];
  private lastCut = 0;
  private lastPacked = 0;

  constructor(
    readonly outbox: Outbox,
    private readonly rtt: Rtt,
    private readonly loss: Loss,
    private readonly budget: Budget,
  ) {}

  /** When a part must next be sent, or Infinity if all have arrived. */
  deadline(): number {
    const [parts, copies] = [this.open(), this.wantedCopies()];
    const exempt = exemptOf(parts);
    return parts.reduce((soonest, part, index) => {
      const repeatAt = Math.max(this.repeatFrom(part, copies), this.lastPacked + repeatSpacingMs);
      const resendAt = Math.max(this.resendAt(part), index < exempt ? 0 : this.budget.solventAt);
      return Math.min(soonest, resendAt, repeatAt + repeatWaitMs);
    }, Infinity);
  }

  /** Fills the room with the parts that are due, then with repeats, and notes that the packet `seq` carries them. */
  take(room: number, seq: number, now: number): Part[] {
    const [parts, copies, solvent] = [this.open(), this.wantedCopies(), this.budget.solventAt <= now];
    const exempt = exemptOf(parts);
    const due = parts.filter((part, index) => (solvent || index < exempt) && this.resendAt(part) <= now);
    const repeats = parts.filter((part) => this.resendAt(part) > now && this.repeatFrom(part, copies) <= now);
    const taken: Part[] = [];
    for (const part of due.concat(repeats)) {
      room -= part.payload.length + partOverhead;
      if (room < 0) break;
      this.launch(part, seq, now);
      taken.push(part);
    }
    this.lastPacked = now;
    return taken;
  }

  /** Makes a part due, unless a packet later than `seq` may still deliver it. */
  lose(part: Part, seq: number): void {
    if (part.acked || part.lastSeq !== seq) return;
    part.copies = 0;
    this.worstLosses = Math.max(this.worstLosses, ++part.losses);
  }

  private launch(part: Part, seq: number, now: number): void {
    if (part.copies === 0) part.firstSent = now;
    else if (this.resendAt(part) <= now) this.worstTimeouts = Math.max(this.worstTimeouts, ++part.timeouts);
    part.copies++;
    part.lastSent = now;
    part.lastSeq = seq;
  }

  private resendAt({ copies, lastSent, timeouts }: Part): number {
    return copies === 0 ? 0 : lastSent + this.rtt.timeout(timeouts);
  }

  /** On a link that is nearly full, repeats would only build a queue. */
  private wantedCopies(): number {
    return this.budget.spare ? this.loss.copies() : 1;
  }

  /**
   * A part's first copies follow one another. A burst can take them all, so it is repeated again while its
   * acknowledgement is overdue, which is seldom. After a time-out of that, it is left to the time-outs.
   */
  private repeatFrom({ copies, firstSent, lastSent, timeouts }: Part, wanted: number): number {
    const [from, overdue] = [lastSent + repeatSpacingMs, firstSent + this.rtt.smoothed];
    if (wanted === 1 || copies === 0 || timeouts > 0 || from >= overdue + this.rtt.timeout()) return Infinity;
    return copies < wanted ? from : Math.max(from, overdue);
  }

  private open(): Part[] {
    const { position, messages } = this.outbox;
    this.parts = this.parts.filter((part) => !part.acked && part.number > position);
    let bytes = 0;
    for (const [index, message] of messages.entries()) {
      bytes += message.payload.length;
      if (index === windowMessages || bytes > windowBytes) break;
      if (position + index + 1 > this.lastCut) this.cut(position + index + 1, message);
    }
    return this.parts;
  }

  private cut(number: number, message: Reliable): void {
    this.lastCut = number;
    const count = Math.max(Math.ceil(message.payload.length / fragmentSize), 1);
    const unsent = { copies: 0, firstSent: 0, lastSent: 0, lastSeq: 0, timeouts: 0, losses: 0, acked: false };
    for (let fragment = 0; fragment < count; fragment++) {
      const payload = message.payload.subarray(fragment * fragmentSize, (fragment + 1) * fragmentSize);
      this.parts.push({ ...unsent, number, message, fragment, fragments: count > 1 ? count : 0, payload });
    }
  }
}

/** How many of the oldest parts make one packet. Those need no budget, so commands move even if inputs use it up. */
function exemptOf(parts: readonly Part[]): number {
  let room = fragmentSize + partOverhead;
  let count = 0;
  for (const { payload } of parts) {
    room -= payload.length + partOverhead;
    if (room < 0) break;
    count++;
  }
  return count;
}
