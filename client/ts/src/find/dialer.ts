import { type ErrorCode, RallyError } from "../errors.js";
import { type OpenReply, OpenStatus } from "../gen/rally/wire/v1/handshake_pb.js";
import type { Transport } from "../updates.js";
import { Dial, type DialContext } from "./dial.js";
import type { Endpoint } from "./endpoints.js";

/** Nodes may disagree for a moment about where a match is. */
const maxRedirects = 2;
/** How long a WebSocket that has not answered holds up the next attempt. */
const hedgeMs = 250;
/** How long a lead is followed alone. */
const leadMs = 150;

const refusals: Partial<Record<OpenStatus, ErrorCode>> = {
  [OpenStatus.BAD_TOKEN]: "badToken",
  [OpenStatus.WRONG_VERSION]: "wrongVersion",
  [OpenStatus.MATCH_OVER]: "matchOver",
  [OpenStatus.CANNOT_WAKE]: "cannotWake",
};

const hostOf = (url: string) => url.split(/[/?]+/)[1]?.replace(/:\d+$/, "");

export interface DialListener {
  attempt(number: number): void;
  /**
   * The dialer rests from now until `retry`. If a WebSocket won, `rival` may be a WebTransport dial to the same
   * node. Both are the listener's to close.
   */
  accepted(winner: Dial, rival: Dial | undefined, now: number): void;
  failed(error: RallyError): void;
}

/** How to go about a search. */
export interface Plan {
  readonly began: number;
  readonly giveUpAt: number;
  readonly resuming: boolean;
  /** How long the session's last socket took to open, or 0. */
  readonly openMs: number;
  /** WebTransport has failed of late, and joins the race only then. */
  readonly raceFrom: number;
  /** When to make the first attempt, and the one place where it goes. */
  readonly startAt: number;
  readonly lead: Endpoint | undefined;
}

/**
 * One search for the match: it dials, with back-off, until a node accepts. An attempt races WebTransport
 * against WebSocket. Only the WebSockets pace the search, so a network that swallows UDP costs no time.
 */
export class Dialer {
  private attempts = 0;
  private turn = 0;
  private lastAttempt = 0;
  private nextAttempt: number;
  private dials: Dial[] = [];
  /** WebTransport URLs that gave no answer, or a link that failed. Chromium delays a session for each failure before it. */
  private readonly tried = new Set<string>();

  constructor(
    private readonly context: DialContext,
    private readonly plan: Plan,
    private readonly listener: DialListener,
  ) {
    this.nextAttempt = plan.startAt;
  }

  /** Does what is due, and returns when to come back. */
  advance(now: number): number {
    if (this.nextAttempt === Infinity) return Infinity;
    this.discard((dial) => now >= dial.timeout);
    const { maxAttempts } = this.context.settings;
    const spent = this.attempts > 0 && (this.attempts === maxAttempts || now >= this.plan.giveUpAt);
    if (spent && this.dials.length === 0) {
      this.listener.failed(new RallyError("unreachable", `${this.attempts} attempts failed`));
      return Infinity;
    }
    if (!spent && now >= this.due()) this.attempt(now);
    return Math.min(spent ? Infinity : this.due(), ...this.dials.map(({ timeout }) => timeout));
  }

  /** Goes on after a claim came to nothing. */
  retry(now: number): void {
    this.nextAttempt = now + this.backoff();
  }

  stop(): void {
    this.nextAttempt = Infinity;
    this.discard(() => true);
  }

  private due(): number {
    const awaited = this.turn > 0 && this.dials.some(({ line }) => line.transport === "websocket");
    return Math.max(this.nextAttempt, awaited ? this.lastAttempt + hedgeMs : 0);
  }

  private attempt(now: number): void {
    const lead = this.attempts === 0 ? this.plan.lead : undefined;
    const endpoint = lead ?? this.context.endpoints.pick(++this.turn);
    this.lastAttempt = now;
    this.nextAttempt = now + (lead ? leadMs : this.backoff());
    const dialled = [this.dial(endpoint, "webtransport", 0, now), this.dial(endpoint, "websocket", 0, now)];
    if (dialled.includes(true)) this.listener.attempt(++this.attempts);
  }

  private backoff(): number {
    const { minBackoffMs, maxBackoffMs } = this.context.settings;
    const ceiling = Math.min(minBackoffMs * 2 ** (this.turn - 1), maxBackoffMs);
    return ceiling * (0.5 + this.context.platform.random() / 2);
  }

  /** Reports false if there is no such address, or no point in dialling it now. */
  private dial(endpoint: Endpoint, transport: Transport, redirects: number, now: number): boolean {
    const url = endpoint[transport]?.url;
    if (!url || this.dials.some((dial) => dial.line.url === url && !this.hangs(dial, now))) return false;
    if (transport === "websocket") {
      // A browser opens one WebSocket to a host at a time, and would hold this one back behind a hung one.
      const blocks = ({ line, openMs }: Dial) => openMs === undefined && hostOf(line.url) === hostOf(url);
      this.discard((dial) => blocks(dial) && this.hangs(dial, now));
    } else if (endpoint.websocket && (now < this.plan.raceFrom || this.tried.has(url))) return false;
    else this.tried.add(url);
    const dial = new Dial(endpoint, transport, this.context, now, (reply, now) => {
      this.dials = this.dials.filter((other) => other !== dial);
      this.answered(dial, reply, redirects, now);
    });
    this.dials.push(dial);
    return true;
  }

  /** A slow link needs the time, so the later dials of a search get longer. A join knows nothing of the link. */
  private hangs({ started }: Dial, now: number): boolean {
    const { began, resuming, openMs } = this.plan;
    const earned = (started - began) * (resuming ? 1 / 8 : 2);
    return now - started >= Math.max(this.context.settings.attemptTimeoutMs / 4, 2 * openMs, earned);
  }

  private answered(dial: Dial, reply: OpenReply | undefined, redirects: number, now: number): void {
    const { endpoints } = this.context;
    const { url, transport } = dial.line;
    if (reply?.status !== OpenStatus.ACCEPTED) dial.line.close();
    const refusal = reply && refusals[reply.status];
    // Through a tunnel, the token's address may be that of another cluster on the player's side.
    if (!reply || (refusal === "badToken" && endpoints.isDoubtful(url))) return;
    endpoints.answered(url);
    if (reply.status !== OpenStatus.ACCEPTED) this.tried.delete(url);
    if (reply.status === OpenStatus.ACCEPTED) this.accept(dial, now);
    // The nodes may be being replaced, and one that can load a parked match be next.
    else if (refusal && !(refusal === "cannotWake" && this.plan.resuming)) {
      this.listener.failed(new RallyError(refusal, reply.endReason, reply.endReason));
    } else if (redirects < maxRedirects) {
      const next = endpoints.read(reply.redirect);
      this.dial(
        next,
        next[transport] ? transport : next.websocket ? "websocket" : "webtransport",
        redirects + 1,
        now,
      );
    }
  }

  private accept(winner: Dial, now: number): void {
    const url = winner.line.transport === "websocket" && winner.endpoint.webtransport?.url;
    const rival = this.dials.find(({ line }) => line.url === url);
    this.dials = this.dials.filter((dial) => dial !== rival);
    this.stop();
    this.listener.accepted(winner, rival, now);
  }

  private discard(unwanted: (dial: Dial) => boolean): void {
    for (const dial of this.dials.filter(unwanted)) dial.line.close();
    this.dials = this.dials.filter((dial) => !unwanted(dial));
  }
}
