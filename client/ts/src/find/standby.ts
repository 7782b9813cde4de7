import { decode } from "../codec.js";
import { OpenStatus } from "../gen/rally/wire/v1/handshake_pb.js";
import type { Route } from "../gen/rally/wire/v1/wire_pb.js";
import { EnvelopeTable } from "../gen/tables.js";
import type { Transport } from "../updates.js";
import { Dial, type DialContext } from "./dial.js";

/** Within the 15 s for which a node relays a silent link. */
const keepAliveMs = 10_000;
const keepAliveRetryMs = 500;
const keepAliveTries = 6;
/** Even the first dial waits, so that these handshakes stay out of the way of a failover's resumes. */
const firstPauseMs = 1500;
const longestPauseMs = 60_000;

/**
 * Keeps an idle link to the match's standby, on which that says when it has taken over. Nothing that goes
 * wrong with it is the app's concern.
 */
export class Standby {
  /** Set while there is a standby that takes such links. */
  private route: Route | undefined;
  private transport: Transport = "websocket";
  private dial: Dial | undefined;
  private open = false;
  /** The keep-alives since the standby was last heard. */
  private unanswered = 0;
  /** The links to this standby that have not outlasted a keep-alive period. */
  private failures = 0;
  private deadline = Infinity;

  /** `takeover` is told of each notice, and may then `take` the link. */
  constructor(
    private readonly context: DialContext,
    private readonly takeover: (epoch: number, now: number) => void,
  ) {}

  /** It allows for one keep-alive that is still on its way. */
  get works(): boolean {
    return this.open && this.unanswered <= 1;
  }

  leadsTo(route: Route | undefined): boolean {
    return this.works && route?.standbyId === this.route?.standbyId;
  }

  /** Says which node stands by now, if any, and which transport the seat's link uses. */
  aim(route: Route | undefined, transport: Transport, now: number): void {
    if (route?.standbyId !== this.route?.standbyId) {
      this.stop();
      if (!Number(route?.standbyId)) return;
      this.route = route;
      this.transport = transport;
      this.pause(now);
    }
    if (route?.heir && !this.dial) this.deadline = now;
  }

  /** Closes the link, and opens no other until `aim`. */
  stop(): void {
    this.take()?.line.close();
  }

  /** As `stop`, but the link is the caller's to close. */
  take(): Dial | undefined {
    const { dial } = this;
    this.dial = this.route = undefined;
    this.open = false;
    this.failures = 0;
    this.deadline = Infinity;
    return dial;
  }

  /** Does what is due, and returns when to come back. A client that has no seat has better things to dial. */
  advance(connected: boolean, now: number): number {
    // A browser would also hold a search's WebSocket back behind one that is still opening.
    if (!connected && this.dial && this.dial.openMs === undefined) this.fail(now);
    if (now < this.deadline) return this.deadline;
    if (this.open && this.unanswered < keepAliveTries) this.keepAlive(now);
    else if (this.dial) this.fail(now);
    else if (connected) this.connect(now);
    else this.pause(now);
    return this.deadline;
  }

  private connect(now: number): void {
    const endpoint = this.context.endpoints.read(this.route);
    // UDP may be blocked on the way to this node alone, so a failure is followed by a WebSocket.
    const fast = this.transport === "webtransport" && this.failures % 2 === 0;
    const transport = endpoint.webtransport && (fast || !endpoint.websocket) ? "webtransport" : "websocket";
    this.deadline = Infinity;
    if (!endpoint[transport]) return;
    const dial = new Dial(
      endpoint,
      transport,
      this.context,
      now,
      (reply, now) => (reply?.status === OpenStatus.STANDING_BY ? this.opened(dial, now) : this.fail(now)),
      this.route?.standbyId,
    );
    this.dial = dial;
    this.deadline = dial.timeout;
  }

  private opened({ line, started }: Dial, now: number): void {
    line.listener = {
      close: (now) => this.fail(now),
      message: (data, now) => {
        this.unanswered = 0;
        this.deadline = now + keepAliveMs;
        if (now - started >= keepAliveMs) this.failures = 0;
        const epoch = this.epochIn(data);
        if (epoch > 0) this.takeover(epoch, now);
      },
    };
    this.open = true;
    this.unanswered = 0;
    this.keepAlive(now);
  }

  private epochIn(data: Uint8Array): number {
    try {
      return Number(decode(EnvelopeTable, data).control?.takeover?.epoch ?? 0);
    } catch {
      this.context.stats.malformedFrames++;
      return 0;
    }
  }

  private keepAlive(now: number): void {
    this.unanswered++;
    this.deadline = now + keepAliveRetryMs;
    this.dial?.line.send(new Uint8Array());
  }

  private fail(now: number): void {
    this.dial?.line.close();
    this.dial = undefined;
    this.open = false;
    this.failures++;
    this.pause(now);
  }

  private pause(now: number): void {
    const longest = Math.min(firstPauseMs * 2 ** this.failures, longestPauseMs);
    this.deadline = now + longest * (1 - (2 / 3) * this.context.platform.random());
  }
}
