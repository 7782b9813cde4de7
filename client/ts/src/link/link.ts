import type { Dial } from "../find/dial.js";
import type { Envelope } from "../gen/rally/wire/v1/wire_pb.js";
import type { Line } from "../line.js";
import type { Settings } from "../settings.js";
import { type Cargo, Conn } from "./conn.js";
import { SchemaPieces } from "./schema-pieces.js";
import { Watchdog } from "./watchdog.js";

const claimRepeatMs = 250;
/** So many losses of one command, among packets that arrive, are not chance: 2 in 100,000 at 40% loss. */
const narrowAfterLosses = 12;

/** A socket that a node has accepted, and the protocol on it. It claims the seat until `seated` is set. */
export class Link {
  readonly line: Line;
  /** It carries datagrams. */
  readonly lossy: boolean;
  readonly conn: Conn;
  readonly watchdog: Watchdog;
  seated = false;
  statusRevision = 0;
  readonly schema = new SchemaPieces();
  /** The envelope with the answer to the claim, which counts only once the schema has come too. */
  answer: Envelope | undefined;
  /** Others that came before the answer counted. Dropped, they would read as loss. */
  readonly early: Envelope[] = [];
  private nextClaim = 0;

  constructor(
    readonly dial: Dial,
    readonly claim: Cargo,
    private readonly settings: Settings,
    readonly began: number,
  ) {
    this.line = dial.line;
    this.lossy = dial.line.transport === "webtransport";
    this.conn = new Conn(settings, began);
    this.watchdog = new Watchdog(this.conn, settings, this.lossy);
  }

  /** The path seems to drop what is over some size. The server watches the other direction. */
  get narrow(): boolean {
    return this.conn.worstLosses >= narrowAfterLosses;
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

  hurryClaim(): void {
    this.nextClaim = 0;
  }

  /** When to give the link up. A node acknowledges each claim at once, even while the answer waits for a commit. */
  expiry(): number {
    if (this.seated) return this.conn.expiry();
    const { silenceMs, attemptTimeoutMs } = this.settings;
    const patience = claimRepeatMs + silenceMs + 2 * this.dial.roundTripMs;
    return Math.min(this.conn.heard + patience, this.began + attemptTimeoutMs);
  }
}
