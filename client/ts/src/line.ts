import type { Platform, Socket } from "./platform.js";
import type { Stats } from "./updates.js";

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
    readonly url: string,
    private readonly around: Surroundings,
    public listener: LineListener,
  ) {
    try {
      this.socket = around.platform.open(url, {
        open: () => this.report((now) => this.listener.open?.(now)),
        message: (data) =>
          this.report((now) => {
            around.stats.bytesReceived += data.length;
            // A copy, as a plain Uint8Array: the platform may reuse its buffer, or hand over a Buffer.
            this.listener.message(new Uint8Array(data), now);
          }),
        close: () => this.broke(),
      });
    } catch {
      around.platform.after(0, () => this.broke());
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
