import type { Platform, Socket, SocketEvents } from "./platform.js";
import type { Stats, Transport } from "./updates.js";

/** Closing a WebTransport session discards what has yet to leave, so a last message gets this long. */
const farewellMs = 250;
const farewellCopies = 4;

/** Runs a step of the session: it gives the time, and afterwards sends, sets the timer and tells the app. */
export type Step = (action: (now: number) => void) => void;

/** What the parts of a session share. */
export interface Surroundings {
  readonly platform: Platform;
  readonly stats: Stats;
  readonly step: Step;
}

export interface LineListener {
  open?(now: number): void;
  message(data: Uint8Array, now: number): void;
  close(now: number): void;
}

/** One socket. It never throws, and is silent once closed. */
export class Line {
  private socket: Socket | undefined;
  private closed = false;

  constructor(
    readonly transport: Transport,
    readonly url: string,
    certificateHashes: readonly Uint8Array[],
    private readonly around: Surroundings,
    public listener: LineListener,
  ) {
    const { platform, stats } = around;
    const events: SocketEvents = {
      open: () => this.report((now) => this.listener.open?.(now)),
      message: (data) =>
        this.report((now) => {
          stats.bytesReceived += data.length;
          // A copy, as a plain Uint8Array: the platform may reuse its buffer, or hand over a Buffer.
          this.listener.message(new Uint8Array(data), now);
        }),
      close: () => this.broke(),
    };
    try {
      this.socket =
        transport === "websocket"
          ? platform.open(url, events)
          : platform.openWebTransport?.(url, events, certificateHashes);
    } catch {
      platform.after(0, () => this.broke());
    }
  }

  send(data: Uint8Array): void {
    try {
      this.socket?.send(data);
      this.around.stats.bytesSent += data.length;
    } catch {
      this.around.platform.after(0, () => this.broke());
    }
  }

  close(): void {
    if (!this.closed) this.release();
  }

  /** Sends a last message, and closes. A datagram may be lost, so it is repeated. */
  closeAfter(data: Uint8Array, copies = farewellCopies): void {
    this.send(data);
    this.closed = true;
    if (this.transport === "websocket") this.release();
    else {
      const next = () => (copies > 1 ? this.closeAfter(data, copies - 1) : this.release());
      this.around.platform.after(farewellMs / farewellCopies, next);
    }
  }

  private release(): void {
    const { socket } = this;
    this.closed = true;
    this.socket = undefined;
    try {
      socket?.close();
    } catch {
      // Some runtimes refuse to close a socket that has not opened.
    }
  }

  private broke(): void {
    this.report((now) => {
      this.close();
      this.listener.close(now);
    });
  }

  private report(action: (now: number) => void): void {
    if (!this.closed) this.around.step((now) => this.closed || action(now));
  }
}
