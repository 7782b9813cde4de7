import type { Client, State, Transport } from "@rally/client";
import { byId, setText } from "../shared/dom.js";
import { Plot } from "../shared/plot.js";
import type { Chat } from "./chat.js";

const refreshMs = 250;
const toastMs = 6000;

const transportNames: Record<Transport, string> = { webtransport: "WebTransport", websocket: "WebSocket" };

const stateWords: Record<Exclude<State, "connected">, readonly [text: string, tone: string]> = {
  idle: ["joining", ""],
  connecting: ["joining", ""],
  reconnecting: ["down", "bad"],
  failed: ["down", "bad"],
  closed: ["ended", ""],
};

/** Shows the link's figures while there is a link, and its state when there is none. */
export function showLink(client: Client): void {
  const plot = new Plot("#4fd8ff", 60, byId("rtt-plot", HTMLCanvasElement));
  const show = () => {
    const { state } = client.status;
    const { rttMs, loss, jitterMs, level } = client.quality;
    const up = state === "connected";
    const figures = {
      rtt: `${rttMs.toFixed(0)} ms`,
      loss: `${(loss * 100).toFixed(1)}%`,
      jitter: `${jitterMs.toFixed(0)} ms`,
      node: client.info?.node ?? "",
    };
    for (const [id, text] of Object.entries(figures)) setText(byId(id, HTMLElement), up ? text : "–");
    setText(
      byId("transport", HTMLElement),
      up && client.transport ? transportNames[client.transport] : "Your link",
    );
    const [text, tone] = up ? [level, level] : stateWords[state];
    const badge = byId("weak", HTMLElement);
    setText(byId("level", HTMLElement), text);
    badge.dataset.tone = byId("level", HTMLElement).dataset.tone = tone;
    badge.hidden = !up || level === "good";
    plot.add(up ? rttMs : undefined);
  };
  client.on("status", show);
  setInterval(show, refreshMs);
}

/** Tells of each resume, and of each move to another node. */
export function announceMoves(client: Client, chat: Chat): void {
  const toast = byId("toast", HTMLElement);
  let node = "";
  let lostAt = 0;
  let hiding: number | undefined;
  client.on("status", ({ state, attempt, resumed }) => {
    toast.hidden = true;
    if (state === "reconnecting" && attempt === 1) lostAt = performance.now();
    if (state !== "connected" || !client.info) return;
    const from = node;
    node = client.info.node;
    if (!resumed) return;
    const took = `${Math.round(performance.now() - lostAt)}\u00a0ms`;
    const news = from === node ? `Resumed after ${took}` : `Match moved from ${from} to ${node} in ${took}`;
    chat.note(news);
    setText(toast, news);
    toast.hidden = false;
    clearTimeout(hiding);
    hiding = window.setTimeout(() => toast.toggleAttribute("hidden", true), toastMs);
  });
}
