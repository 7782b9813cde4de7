// The script of a page that plays probe, and keeps what the tests ask about.
import { Client, type Platform, webPlatform } from "@rally/client";

export class Player {
  readonly client: Client;
  /** The WebSockets that had been dialled on a detour when the first of them opened. */
  dialsBeforeOpen = 0;
  private dials = 0;
  private sent = 0;
  private readonly echoes: number[] = [];

  /** `detours` replaces URLs, so that a test can put itself on the path. */
  constructor(token: string, detours: Record<string, string>) {
    const real = webPlatform();
    const { openWebTransport } = real;
    const platform: Platform = {
      ...real,
      open: (url, events) => {
        const detour = detours[url];
        if (!detour) return real.open(url, events);
        this.dials++;
        const open = () => {
          this.dialsBeforeOpen ||= this.dials;
          events.open();
        };
        return real.open(detour, { ...events, open });
      },
      openWebTransport:
        openWebTransport && ((url, ...rest) => openWebTransport(detours[url] ?? url, ...rest)),
    };
    this.client = new Client(token, { platform });
    this.client.on("event", ({ payload }) => this.echoes.push(new DataView(payload.buffer).getUint32(0)));
    this.client.setInput(new Uint8Array(8));
  }

  /** Sends numbered commands, which probe echoes. */
  send(count: number, size: number): void {
    for (let i = 0; i < count; i++) {
      const command = new Uint8Array(size);
      new DataView(command.buffer).setUint32(0, this.sent++);
      this.client.send(command);
    }
  }

  get standing() {
    const { status, transport, info, stats } = this.client;
    return {
      state: status.state,
      transport,
      node: info?.node,
      echoedAll: this.echoes.length === this.sent && this.echoes.every((number, i) => number === i),
      faults: stats.malformedFrames + stats.hashMismatches + stats.resyncs,
    };
  }
}

declare global {
  interface Window {
    player: Player;
    join(token: string, detours: Record<string, string>): Promise<void>;
  }
}

window.join = (token, detours) => {
  window.player = new Player(token, detours);
  return window.player.client.connect();
};
