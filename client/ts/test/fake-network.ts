// Sockets, a clock and timers in virtual time, from a seed.
import type { Platform, SocketEvents } from "../src/index.js";

export interface ServerSocket {
  readonly url: string;
  send(data: Uint8Array): void;
  close(): void;
  onMessage(data: Uint8Array): void;
  closed: boolean;
}

export class FakeNetwork implements Platform {
  time = 1000;
  delayMs = 20;
  jitterMs = 0;
  /** The share of envelopes lost, as on the hop from a relay. */
  loss = 0;
  /** Loses everything, without closing anything. */
  blackout = false;
  /** The least delay of the client's timers, as in a background tab. */
  timerFloorMs = 0;
  readonly listeners = new Map<string, (socket: ServerSocket) => void>();
  readonly dialled: string[] = [];
  readonly sockets: ServerSocket[] = [];
  private frozenUntil = 0;
  private queue: { at: number; action: () => void }[] = [];

  constructor(private seed = 1) {}

  now = () => this.time;

  random = () => {
    this.seed = (this.seed + 0x9e3779b9) | 0;
    const mixed = Math.imul(this.seed ^ (this.seed >>> 16), 0x85ebca6b);
    return (Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35) >>> 0) / 2 ** 32;
  };

  after = (ms: number, action: () => void) => {
    let cancelled = false;
    this.at(this.time + Math.max(ms, this.timerFloorMs), () => this.inClient(() => cancelled || action()));
    return () => {
      cancelled = true;
    };
  };

  open = (url: string, events: SocketEvents) => {
    this.dialled.push(url);
    const [up, down] = [this.lane(), this.lane()];
    const socket: ServerSocket = {
      url,
      closed: false,
      onMessage() {},
      send: (data) => socket.closed || down(() => this.inClient(() => events.message(data)), true),
      close: () => {
        socket.closed = true;
        down(() => this.inClient(events.close));
      },
    };
    up(() => {
      const listener = this.listeners.get(url);
      if (!listener) return socket.close();
      this.sockets.push(socket);
      listener(socket);
      down(() => this.inClient(events.open));
    });
    return {
      send: (data: Uint8Array) => up(() => socket.closed || socket.onMessage(data), true),
      close: () => up(() => (socket.closed = true)),
    };
  };

  /** Stops the client's runtime for a while. The server goes on. */
  freeze(ms: number) {
    this.frozenUntil = this.time + ms;
  }

  cut() {
    for (const socket of this.sockets) if (!socket.closed) socket.close();
  }

  at(at: number, action: () => void) {
    const index = this.queue.findIndex((other) => other.at > at);
    this.queue.splice(index < 0 ? this.queue.length : index, 0, { at, action });
  }

  run(ms: number) {
    const until = this.time + ms;
    for (let next = this.queue[0]; next && next.at <= until; next = this.queue[0]) {
      this.queue.shift();
      this.time = Math.max(this.time, next.at);
      next.action();
    }
    this.time = until;
  }

  private inClient(action: () => void) {
    if (this.time < this.frozenUntil) this.at(this.frozenUntil, action);
    else action();
  }

  /** One direction of a socket. It keeps order, and never loses its first frame. */
  private lane() {
    let last = 0;
    let frames = 0;
    return (action: () => void, isFrame = false) => {
      if (this.blackout || (isFrame && frames++ > 0 && this.random() < this.loss)) return;
      last = Math.max(last, this.time + this.delayMs + this.random() * this.jitterMs);
      this.at(last, action);
    };
  }
}
