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
  /** How many losses come in a row, on average. */
  burst = 1;
  /** The bytes a millisecond that the way up carries. The rest queues. */
  upRate = Infinity;
  /** Datagrams over this size are lost, and under 1,200 no WebTransport session opens. 0 blocks UDP. */
  mtu = Infinity;
  /** That of the certificate which the nodes present. */
  certificateHash = 1;
  /** Set by `enableWebTransport`. */
  openWebTransport?: Platform["openWebTransport"];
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

  open = (url: string, events: SocketEvents) => this.connect(url, events, false, true);

  enableWebTransport() {
    this.openWebTransport = (url, events, hashes) =>
      this.connect(
        url,
        events,
        true,
        hashes.some(([hash]) => hash === this.certificateHash),
      );
  }

  private connect(url: string, events: SocketEvents, datagrams: boolean, trusted: boolean) {
    this.dialled.push(url);
    const [up, down] = [this.lane(datagrams, () => this.upRate), this.lane(datagrams, () => Infinity)];
    const socket: ServerSocket = {
      url,
      closed: false,
      onMessage() {},
      send: (data) => socket.closed || down(() => this.inClient(() => events.message(data)), data),
      close: () => {
        socket.closed = true;
        down(() => this.inClient(events.close));
      },
    };
    up(() => {
      const listener = this.listeners.get(url);
      if (datagrams && this.mtu < 1200) return;
      if (!listener || !trusted) return socket.close();
      this.sockets.push(socket);
      listener(socket);
      down(() => this.inClient(events.open));
    });
    return {
      send: (data: Uint8Array) => up(() => socket.closed || socket.onMessage(data), data),
      close: () => up(() => (socket.closed = true)),
    };
  }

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

  /** One direction of a socket. It never loses its first frame, and keeps order unless it carries datagrams. */
  private lane(datagrams: boolean, rate: () => number) {
    let [last, busyUntil, frames, losing] = [0, 0, 0, false];
    const loses = () => {
      const { loss, burst } = this;
      const [stay, enter] = burst > 1 ? [1 - 1 / burst, loss / burst / (1 - loss)] : [loss, loss];
      losing = this.random() < (losing ? stay : enter);
      return losing;
    };
    return (action: () => void, frame?: Uint8Array) => {
      if (this.blackout || (datagrams && (frame?.length ?? 0) >= this.mtu)) return;
      if (frame && frames++ > 0 && loses()) return;
      busyUntil = Math.max(busyUntil, this.time) + (frame ? frame.length + 60 : 0) / rate();
      const arrival = busyUntil + this.delayMs + this.random() * this.jitterMs;
      last = datagrams ? arrival : Math.max(last, arrival);
      this.at(last, action);
    };
  }
}
