import { Client, Interpolator } from "@rally/client";
import { decodeEvent } from "../arena/messages.js";
import { Renderer } from "../arena/renderer.js";
import { blendWorlds, decodeWorld, type World } from "../arena/world.js";
import { byId, setText } from "../shared/dom.js";

/** Watches an arena match with a spectator's token. */
export class Spectator {
  private readonly root = byId("spectator", HTMLElement);
  private readonly caption = byId("spectator-status", HTMLElement);
  private client: Client | undefined;

  constructor(private readonly button: HTMLButtonElement) {}

  get watching(): boolean {
    return this.client !== undefined;
  }

  start(token: string): void {
    this.stop();
    const client = new Client(token);
    const renderer = new Renderer(byId("spectator-canvas", HTMLCanvasElement));
    const worlds = new Interpolator(client, { decode: decodeWorld, blend: blendWorlds });
    client.on("event", ({ payload }) => renderer.react(decodeEvent(payload)));
    const frame = () => {
      if (client !== this.client) return;
      requestAnimationFrame(frame);
      const world = worlds.sample();
      if (world) renderer.draw(world);
      setText(this.caption, describe(client, world));
    };
    this.set(client);
    client.connect();
    frame();
  }

  stop(): void {
    this.client?.close();
    this.set(undefined);
  }

  private set(client: Client | undefined): void {
    this.client = client;
    this.root.hidden = !client;
    setText(this.button, client ? "Stop watching" : "Watch");
  }
}

function describe({ status, info }: Client, world: World | undefined): string {
  if (status.state !== "connected" || !world) return [status.state, status.reason].filter(Boolean).join(": ");
  const scores = [...world.scores.values()].map(({ name, kills }) => `${name} ${kills}`);
  return [`Watching on ${info?.node}`, `round ${world.standing?.round ?? 1}`, ...scores].join(" · ");
}
