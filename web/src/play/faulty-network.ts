import type { Platform, Socket, SocketEvents } from "@rally/client";

/** Wraps a platform's sockets, so that the player can slow them down or cut them. */
export class FaultyNetwork {
  /** Added to the round trip, half each way. */
  delayMs = 0;
  readonly platform: Platform;
  private downUntil = 0;
  private readonly cutters = new Set<() => void>();

  constructor(private readonly real: Platform) {
    const { open, openWebTransport } = real;
    this.platform = {
      ...real,
      open: (url, events) => this.wrap(events, (late) => open(url, late)),
      openWebTransport:
        openWebTransport &&
        ((url, events, hashes) => this.wrap(events, (late) => openWebTransport(url, late, hashes))),
    };
  }

  /** Closes every socket, and fails new ones for a while. */
  drop(ms: number): void {
    this.downUntil = this.real.now() + ms;
    for (const cut of [...this.cutters]) cut();
  }

  private wrap(events: SocketEvents, open: (events: SocketEvents) => Socket): Socket {
    if (this.real.now() < this.downUntil) throw new Error("the network is down");
    const [up, down] = [this.lane(), this.lane()];
    const socket = open({
      open: () => down(events.open),
      message: (data) => down(() => events.message(data)),
      close: () => down(cut),
    });
    const cut = () => {
      if (!this.cutters.delete(cut)) return;
      socket.close();
      events.close();
    };
    this.cutters.add(cut);
    return {
      send: (data) => up(() => this.cutters.has(cut) && socket.send(data)),
      close: () => up(cut),
    };
  }

  /** Returns a function that runs actions late, and in order even when the delay has just fallen. */
  private lane(): (action: () => void) => void {
    const waiting: (() => void)[] = [];
    return (action) => {
      if (this.delayMs === 0 && waiting.length === 0) return action();
      waiting.push(action);
      this.real.after(this.delayMs / 2, () => waiting.shift()?.());
    };
  }
}
