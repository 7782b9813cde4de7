import type { Settings } from "../settings.js";
import type { Conn } from "./conn.js";

/** The share of the silence after which a link is asked for a sign of life, and asked again. */
const pingAfter = 0.4;
/** Datagrams are asked again sooner, so that a few losses in a row do not pass for a dead link. */
const lossyPingMs = 40;

/**
 * What a server sends without being asked. `steady` is a packet every 100 ms. `sparse` is less, though
 * the client must soon know if the link fails. `none` is for a match that is asleep, with nothing awaited.
 */
export type Traffic = "steady" | "sparse" | "none";

/** Says when a seated link seems to have failed. That is long before its own time-outs, so it may be wrong. */
export class Watchdog {
  private pinged = -Infinity;

  constructor(
    private readonly conn: Conn,
    private readonly settings: Settings,
    private readonly lossy: boolean,
  ) {}

  pingAt(traffic: Traffic): number {
    if (traffic === "none") return Infinity;
    const hurried = this.lossy && this.pinged > this.conn.heard && this.pinged < this.suspectAt(traffic);
    return (
      Math.max(this.conn.heard, this.pinged) + (hurried ? lossyPingMs : pingAfter * this.settings.silenceMs)
    );
  }

  /** Reports whether to ping now. */
  ping(traffic: Traffic, now: number): boolean {
    if (now < this.pingAt(traffic)) return false;
    this.pinged = now;
    return true;
  }

  /** When silence becomes unexpected. Without steady traffic, that is only once an answer is overdue. */
  suspectAt(traffic: Traffic): number {
    const { heard, askedAt, rtt } = this.conn;
    const expected = traffic === "steady" ? heard : Math.max(heard, askedAt + rtt.smoothed);
    return expected + this.settings.silenceMs + 2 * rtt.jitter;
  }
}
