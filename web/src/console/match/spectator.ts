import { Client, Interpolator } from "@rally/client";
import { decodeEvent } from "../../arena/messages.js";
import { Renderer } from "../../arena/renderer.js";
import { blendWorlds, decodeWorld, type World } from "../../arena/world.js";
import { MatchService } from "../../gen/rally/v1/match_service_pb.js";
import { element, setText } from "../../shared/dom.js";
import { Action } from "../rights.js";
import type { MakePart } from "./part.js";

/** Watches an arena match with a spectator's token. */
export const spectator: MakePart = (host, matchId) => {
  const canvas = element("canvas");
  canvas.ariaLabel = "The match, as a spectator sees it";
  const caption = element("figcaption", "dim");
  const figure = element("figure", "", canvas, caption);
  let client: Client | undefined;
  let isClosed = false;

  const watch = new Action("Watch", "", () => {
    if (client) return set(undefined);
    host.act(`watch match ${matchId}`, async () => {
      const { token } = await host.api.call(MatchService.method.spectate, { matchId });
      if (!isClosed) start(new Client(token));
    });
  });
  function set(next: Client | undefined): void {
    client?.close();
    client = next;
    figure.hidden = !client;
    setText(watch.button, client ? "Stop watching" : "Watch");
  }
  function start(watcher: Client): void {
    const renderer = new Renderer(canvas);
    const worlds = new Interpolator(watcher, { decode: decodeWorld, blend: blendWorlds });
    watcher.on("event", ({ payload }) => renderer.react(decodeEvent(payload)));
    const frame = () => {
      if (watcher !== client) return;
      requestAnimationFrame(frame);
      const world = worlds.sample();
      if (world) renderer.draw(world);
      setText(caption, describe(watcher, world));
    };
    set(watcher);
    watcher.connect();
    frame();
  }

  set(undefined);
  const title = element("div", "title", element("h2", "", "Spectator"), watch.root);
  const root = element("section", "panel spectator", title, figure);
  return {
    root,
    show(match) {
      root.hidden = match.game !== "arena" || match.result !== undefined;
      if (root.hidden) set(undefined);
      watch.turnOff(client ? "" : host.rights.lack("allocate", "operate"));
    },
    close() {
      isClosed = true;
      set(undefined);
    },
  };
};

function describe({ status, info }: Client, world: World | undefined): string {
  if (status.state !== "connected" || !world) return [status.state, status.reason].filter(Boolean).join(": ");
  const scores = [...world.scores.values()].map(({ name, kills }) => `${name} ${kills}`);
  return [`Watching on ${info?.node}`, `round ${world.standing?.round ?? 1}`, ...scores].join(" · ");
}
