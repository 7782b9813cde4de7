import { fragmentSize, windowBytes, windowMessages } from "../wire.js";
import type { Outbox, Reliable } from "./outbox.js";
import type { Rtt } from "./rtt.js";

/** The most that a Message's fields other than its payload can take. */
const partOverhead = 32;

/** A message, or one fragment of it, on its way over one link. */
export interface Part {
  readonly number: number;
  readonly message: Reliable;
  readonly fragment: number;
  /** 0 for a message that was not cut. */
  readonly fragments: number;
  readonly payload: Uint8Array;
  /** When it must next be sent: 0 if it is new or known to be lost. */
  due: number;
  lastSeq: number;
  timeouts: number;
  acked: boolean;
}

/** The stretch of an outbox that is inside the server's window, and how far each part has got. */
export class Flights {
  /** The most time-outs that any part has had. */
  worstTimeouts = 0;
  private parts: Part[] = [];
  private lastCut = 0;

  constructor(
    readonly outbox: Outbox,
    private readonly rtt: Rtt,
  ) {}

  /** When a part must next be sent, or Infinity if all have arrived. */
  deadline(): number {
    return this.open().reduce((soonest, part) => Math.min(soonest, part.due), Infinity);
  }

  /** Picks the parts that are due and fit, oldest first, and notes that the packet `seq` carries them. */
  take(room: number, seq: number, now: number): Part[] {
    const taken: Part[] = [];
    for (const part of this.open()) {
      if (part.due > now) continue;
      room -= part.payload.length + partOverhead;
      if (room < 0) break;
      if (part.due > 0) this.worstTimeouts = Math.max(this.worstTimeouts, ++part.timeouts);
      part.due = now + this.rtt.timeout(part.timeouts);
      part.lastSeq = seq;
      taken.push(part);
    }
    return taken;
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
    const fresh = {
      number,
      message,
      fragments: count > 1 ? count : 0,
      due: 0,
      lastSeq: 0,
      timeouts: 0,
      acked: false,
    };
    for (let fragment = 0; fragment < count; fragment++) {
      const payload = message.payload.subarray(fragment * fragmentSize, (fragment + 1) * fragmentSize);
      this.parts.push({ ...fresh, fragment, payload });
    }
  }
}
