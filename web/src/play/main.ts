// The arena page: it gets a seat from the lobby, then plays through the TypeScript client.
import { type Client, Interpolator, webPlatform } from "@rally/client";
import { decodeEvent } from "../arena/messages.js";
import { encodeInput } from "../arena/movement.js";
import { Renderer } from "../arena/renderer.js";
import { blendWorlds, decodeWorld } from "../arena/world.js";
import { byId } from "../shared/dom.js";
import { Chat } from "./chat.js";
import { Controls } from "./controls.js";
import { Faults } from "./faults.js";
import { FaultyNetwork } from "./faulty-network.js";
import { manageFocus } from "./focus.js";
import { offerInvite } from "./invite.js";
import { join, playAgain } from "./join.js";
import { announceMoves, showLink } from "./link-panel.js";
import { showOverlay, showStatus } from "./overlay.js";
import { OwnFighter } from "./own-fighter.js";
import { Scoreboard } from "./scoreboard.js";
import { ofError } from "./words.js";

const network = new FaultyNetwork(webPlatform());
const canvas = byId("arena", HTMLCanvasElement);
const renderer = new Renderer(canvas);
const controls = new Controls(canvas);

/** Runs before the client connects, so that it misses no event. */
function prepare(client: Client): void {
  const chat = new Chat(client);
  client.on("status", showStatus);
  client.on("quality", ({ level }) => {
    renderer.effects.reduced = level !== "good";
  });
  client.on("event", ({ payload }) => {
    const event = decodeEvent(payload);
    renderer.react(event);
    chat.react(event);
  });
  announceMoves(client, chat);
  new Faults(client, network, chat);
}

function animate(client: Client, seat: number): void {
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
    if (!world) return;
    const input = controls.read((cursor) => {
      const at = renderer.toWorld(cursor);
      return { x: at.x - (own.shown?.x ?? 0), y: at.y - (own.shown?.y ?? 0) };
    });
    client.setInput(encodeInput(input));
    own.advance(Math.max(now - last, 0), input.aim);
    last = now;

    const fighters = own.shown ? new Map(world.fighters).set(seat, own.shown) : world.fighters;
    controls.paintSticks(renderer.draw({ ...world, fighters }, seat));
    scoreboard.show(world, seat, controls.begun);
  };
  requestAnimationFrame(frame);
}

manageFocus();
byId("again", HTMLButtonElement).onclick = playAgain;
join(network.platform, { prepare }).then(
  (client) => {
    const { matchId = "", seat = 0 } = client.info ?? {};
    offerInvite(matchId);
    showLink(client);
    animate(client, seat);
  },
  (error) => showOverlay(ofError(error), true),
);
