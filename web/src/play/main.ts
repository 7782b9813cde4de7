// The arena page: it gets a seat from rally dev, then plays through the TypeScript client.
import { Client, Interpolator, webPlatform } from "@rally/client";
import { decodeEvent } from "../arena/messages.js";
import { encodeInput } from "../arena/movement.js";
import { Renderer } from "../arena/renderer.js";
import { blendWorlds, decodeWorld } from "../arena/world.js";
import { byId, messageOf } from "../shared/dom.js";
import { Chat } from "./chat.js";
import { Controls } from "./controls.js";
import { dev, type Seat } from "./dev.js";
import { FaultyNetwork } from "./faulty-network.js";
import { offerFaults, showLink } from "./link-panel.js";
import { forgetName, playerName } from "./name.js";
import { showOverlay, showStatus } from "./overlay.js";
import { OwnFighter } from "./own-fighter.js";
import { Scoreboard } from "./scoreboard.js";

function play({ matchId, token }: Seat): void {
  const network = new FaultyNetwork(webPlatform());
  const client = new Client(token, { platform: network.platform });
  const canvas = byId("arena", HTMLCanvasElement);
  const renderer = new Renderer(canvas);
  const chat = new Chat(client);

  client.on("status", showStatus);
  // A duplicated tab inherits this one's name, and so takes its seat.
  client.on("status", ({ error }) => error?.code === "replaced" && forgetName());
  client.on("quality", ({ level }) => {
    renderer.effects.reduced = level !== "good";
  });
  client.on("resync", () => chat.note("Back in your seat. Earlier chat is not shown."));
  client.on("event", ({ payload }) => {
    const event = decodeEvent(payload);
    renderer.react(event);
    chat.react(event);
  });
  showLink(client, chat);
  client.connect();
  void offerFaults(client, matchId, network, chat);
  animate(client, renderer, new Controls(canvas));
}

function animate(client: Client, renderer: Renderer, controls: Controls): void {
  const others = new Interpolator(client, { decode: decodeWorld, blend: blendWorlds });
  const own = new OwnFighter(client);
  const scoreboard = new Scoreboard();
  // A hidden tab draws no frames, so its last input would stand for good.
  document.addEventListener("visibilitychange", () => {
    client.setInput(encodeInput({ move: { x: 0, y: 0 }, aim: { x: 0, y: 0 }, buttons: 0 }));
  });

  let last = performance.now();
  const frame = (now: number) => {
    requestAnimationFrame(frame);
    const world = others.sample();
    if (!world || !client.info) return;
    const input = controls.read((cursor) => {
      const at = renderer.toWorld(cursor);
      return { x: at.x - (own.shown?.x ?? 0), y: at.y - (own.shown?.y ?? 0) };
    });
    client.setInput(encodeInput(input));
    own.advance(Math.max(now - last, 0), input.aim);
    last = now;

    const { seat } = client.info;
    const fighters = own.shown ? new Map(world.fighters).set(seat, own.shown) : world.fighters;
    controls.paintSticks(renderer.draw({ ...world, fighters }, seat));
    scoreboard.show(world, seat);
  };
  requestAnimationFrame(frame);
}

byId("again", HTMLButtonElement).onclick = () => location.reload();
dev
  .join(playerName())
  .then(play)
  .catch((error) => showOverlay("Could not join", messageOf(error), true));
