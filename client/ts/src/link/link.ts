import type { Line } from "../line.js";
import type { Settings } from "../settings.js";
import { type Cargo, Conn } from "./conn.js";

const claimRepeatMs = 250;

/** A socket that a node has accepted, and the protocol on it. It claims the seat until `seated` is set. */
export class Link {
  readonly conn: Conn;
  seated = false;
  statusRevision = 0;
  private nextClaim = 0;
  private readonly claimTimeout: number;

  constructor(
    readonly line: Line,
    private readonly claim: Cargo,
    private readonly roundTripMs: number,
    private readonly settings: Settings,
    now: number,
  ) {
    this.conn = new Conn(settings, now);
    this.claimTimeout = now + settings.attemptTimeoutMs;
  }

  send(cargo: Cargo, now: number): void {
    this.line.send(this.conn.pack(cargo, now));
  }

  /** Sends the claim when it is due, and returns when it next is. */
  repeatClaim(now: number): number {
    if (now >= this.nextClaim) {
      this.send(this.claim, now);
      this.nextClaim = now + claimRepeatMs;
    }
    return this.nextClaim;
  }

  /** When to give the link up. A node acknowledges each claim at once, even while the answer waits for a commit. */
  expiry(): number {
    if (this.seated) return this.conn.expiry();
    const patience = claimRepeatMs + this.settings.silenceMs + 2 * this.roundTripMs;
    return Math.min(this.conn.heard + patience, this.claimTimeout);
  }

  /** When the silence of a running match becomes unexpected. */
  suspectAt(): number {
    return this.conn.heard + this.settings.silenceMs + 2 * this.conn.rtt.jitter;
  }
}
