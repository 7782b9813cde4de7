import type { Envelope } from "../gen/rally/wire/v1/wire_pb.js";
import type { Line } from "../line.js";
import type { Settings } from "../settings.js";
import { type Cargo, Conn } from "./conn.js";
import { SchemaPieces } from "./schema-pieces.js";
import { Watchdog } from "./watchdog.js";

const claimRepeatMs = 250;

/** A socket that a node has accepted, and the protocol on it. It claims the seat until `seated` is set. */
export class Link {
  readonly conn: Conn;
  readonly watchdog: Watchdog;
  seated = false;
  statusRevision = 0;
  readonly schema = new SchemaPieces();
  /** The envelope with the answer to the claim, which counts only once the schema has come too. */
  answer: Envelope | undefined;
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
    this.watchdog = new Watchdog(this.conn, settings);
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
}
