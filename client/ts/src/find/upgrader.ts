import { OpenStatus } from "../gen/rally/wire/v1/handshake_pb.js";
import { Dial, type DialContext } from "./dial.js";
import type { Endpoint } from "./endpoints.js";

/**
 * The pause after a failure grows fourfold, from the first of these to the second. Chromium remembers
 * a failed session for five minutes, and doubles its delay of the next for each.
 */
const firstPauseMs = 2000;
const longestPauseMs = 120_000;

/** Opens a WebTransport link beside a WebSocket that holds the seat, and remembers how that has gone. */
export class Upgrader {
  /** WebTransport is left alone until then. */
  retryAt = 0;
  private failures = 0;
  /** The owner's addresses, once it has named a WebTransport one. */
  private owner: Endpoint | undefined;
  private dial: Dial | undefined;
  private accepted = false;

  constructor(private readonly context: DialContext) {}

  aim(owner: Endpoint): void {
    this.owner = owner.webtransport && owner;
  }

  /** Takes over a dial that is under way, such as one that has only just lost its race. */
  adopt(dial: Dial): void {
    this.dial = dial;
    dial.answered = (reply, now) => {
      this.accepted = reply?.status === OpenStatus.ACCEPTED;
      if (!this.accepted) this.fail(now);
    };
  }

  /** Does what is due, and returns when to come back. */
  advance(now: number): number {
    if (this.dial && now >= this.dial.timeout) this.fail(now);
    if (this.owner && !this.dial && now >= this.retryAt) {
      this.adopt(new Dial(this.owner, "webtransport", this.context, now, () => {}));
    }
    return this.dial?.timeout ?? (this.owner ? this.retryAt : Infinity);
  }

  /** Hands on a link that the owner has accepted, if there is one. It is then the caller's to close. */
  take(): Dial | undefined {
    const { dial, accepted } = this;
    if (!accepted) return undefined;
    this.dial = undefined;
    this.accepted = false;
    return dial;
  }

  /** Notes that a WebTransport link came to nothing. */
  fail(now: number): void {
    this.cancel();
    this.retryAt = now + Math.min(firstPauseMs * 4 ** this.failures++, longestPauseMs);
  }

  /** Forgets the failures, whose cause has gone. */
  forgive(): void {
    this.failures = this.retryAt = 0;
  }

  /** Dials no more until `aim`. */
  stop(): void {
    this.cancel();
    this.owner = undefined;
  }

  /** Gives up the dial that is under way. */
  cancel(): void {
    this.dial?.line.close();
    this.dial = undefined;
    this.accepted = false;
  }
}
