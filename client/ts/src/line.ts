import type { Platform, Socket, SocketEvents } from "./platform.js";
import type { Stats, Transport } from "./updates.js";

/** The pause between the copies of a last datagram doubles from the first of these to the second. */
const firstFarewellMs = 60;
const lastFarewellMs = 960;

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

  /**
   * Sends a last message, and closes. A datagram may be lost, and closing a session discards those that are
   * waiting at either end. So it is repeated until the server closes the session, for up to 2 s.
   */
  closeAfter(data: Uint8Array, pauseMs = firstFarewellMs): void {
    this.closed = true;
    if (!this.socket) return;
    if (pauseMs <= lastFarewellMs) this.send(data);
    if (this.transport === "websocket" || pauseMs > lastFarewellMs) this.release();
    else this.around.platform.after(pauseMs, () => this.closeAfter(data, 2 * pauseMs));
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
    if (this.closed) this.release();
    this.report((now) => {
      this.close();
      this.listener.close(now);
    });
  }

  private report(action: (now: number) => void): void {
    if (!this.closed) this.around.step((now) => this.closed || action(now));
  }
}
