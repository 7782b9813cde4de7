import { fromBinary } from "@bufbuild/protobuf";
import type { Endpoints } from "./endpoints.js";
import { type ErrorCode, RallyError } from "./errors.js";
import { type OpenReply, OpenReplySchema, OpenSchema, OpenStatus } from "./gen/rally/wire/v1/handshake_pb.js";
import { Line, type Surroundings } from "./line.js";
import type { Settings } from "./settings.js";
import { encode, version } from "./wire.js";

/** Nodes may disagree for a moment about where a match is. */
const maxRedirects = 2;
/** How long a socket that has not answered holds up the next attempt. */
const hedgeMs = 250;

const refusals: Partial<Record<OpenStatus, ErrorCode>> = {
  [OpenStatus.BAD_TOKEN]: "badToken",
  [OpenStatus.WRONG_VERSION]: "wrongVersion",
  [OpenStatus.MATCH_OVER]: "matchOver",
  [OpenStatus.CANNOT_WAKE]: "cannotWake",
};

export interface DialListener {
  attempt(number: number): void;
  /** The dialer rests from now until `retry`. `roundTripMs` is how long the server took to accept. */
  accepted(line: Line, roundTripMs: number, now: number): void;
  failed(error: RallyError): void;
}

/** One search for the match: it opens sockets, with back-off, until a node accepts one. */
export class Dialer {
  private attempts = 0;
  private turn = 0;
  private lastAttempt = 0;
  private nextAttempt = 0;
  /** The sockets that are opening, each with its time-out. */
  private readonly opening = new Map<Line, number>();

  constructor(
    private readonly token: string,
    private readonly endpoints: Endpoints,
    private readonly settings: Settings,
    private readonly around: Surroundings,
    private readonly listener: DialListener,
    private readonly giveUpAt: number,
    private readonly resuming: boolean,
  ) {}

  /** Does what is due, and returns when to come back. */
  advance(now: number): number {
    if (this.nextAttempt === Infinity) return Infinity;
    for (const [line, timeout] of this.opening) if (now >= timeout) this.discard(line);
    const { maxAttempts } = this.settings;
    const spent = this.attempts > 0 && (this.attempts === maxAttempts || now >= this.giveUpAt);
    if (spent && this.opening.size === 0) {
      this.listener.failed(new RallyError("unreachable", `${this.attempts} attempts failed`));
      return Infinity;
    }
    if (!spent && now >= this.due()) this.attempt(now);
    return Math.min(spent ? Infinity : this.due(), ...Array.from(this.opening.values()));
  }

  /** Goes on after an accepted socket came to nothing. */
  retry(now: number): void {
    this.nextAttempt = now + this.backoff();
  }

  stop(): void {
    this.nextAttempt = Infinity;
    for (const line of this.opening.keys()) this.discard(line);
  }

  private due(): number {
    return Math.max(this.nextAttempt, this.opening.size > 0 ? this.lastAttempt + hedgeMs : 0);
  }

  private attempt(now: number): void {
    const url = this.endpoints.pick(++this.turn);
    this.lastAttempt = now;
    this.nextAttempt = now + this.backoff();
    if (this.isOpening(url, now)) return;
    this.listener.attempt(++this.attempts);
    this.open(url, 0, now);
  }

  private backoff(): number {
    const { minBackoffMs, maxBackoffMs } = this.settings;
    const ceiling = Math.min(minBackoffMs * 2 ** (this.turn - 1), maxBackoffMs);
    return ceiling * (0.5 + this.around.platform.random() / 2);
  }

  /** A young socket to the same place is as good as a new one, and a slow link needs the time. */
  private isOpening(url: string, now: number): boolean {
    const young = now + this.settings.attemptTimeoutMs * 0.75;
    return Array.from(this.opening).some(([line, timeout]) => line.url === url && timeout > young);
  }

  private open(url: string, redirects: number, now: number): void {
    let openedAt = now;
    const line: Line = new Line(url, this.around, {
      open: (now) => {
        openedAt = now;
        line.send(encode(OpenSchema, { version, token: this.token }));
      },
      message: (data, now) => {
        const reply = this.read(data);
        const refusal = reply && refusals[reply.status];
        // Through a tunnel, the token's address may be that of another cluster on the player's side.
        if (refusal === "badToken" && this.endpoints.isDoubtful(url)) return this.discard(line);
        if (reply) this.endpoints.answered(url);
        if (reply?.status === OpenStatus.ACCEPTED) {
          this.opening.delete(line);
          this.stop();
          return this.listener.accepted(line, now - openedAt, now);
        }
        this.discard(line);
        const next = reply?.redirect?.ws;
        // The nodes may be being replaced, and one that can load a parked match be next.
        if (refusal === "cannotWake" && this.resuming) return;
        if (refusal) this.listener.failed(new RallyError(refusal, reply.endReason, reply.endReason));
        else if (next && redirects < maxRedirects && !this.isOpening(next, now)) {
          this.open(next, redirects + 1, now);
        }
      },
      close: () => this.discard(line),
    });
    this.opening.set(line, now + this.settings.attemptTimeoutMs);
  }

  private read(data: Uint8Array): OpenReply | undefined {
    try {
      return fromBinary(OpenReplySchema, data);
    } catch {
      this.around.stats.malformedFrames++;
      return undefined;
    }
  }

  private discard(line: Line): void {
    line.close();
    this.opening.delete(line);
  }
}
