import type { Client } from "@rally/client";
import { byId, messageOf, setText, sleep } from "../shared/dom.js";
import { Plot } from "../shared/plot.js";
import type { Chat } from "./chat.js";
import { dev } from "./dev.js";
import type { FaultyNetwork } from "./faulty-network.js";

const refreshMs = 250;
const dropMs = 2000;

/** Keeps the link's figures, the weak-network badge and the hosting node up to date. */
export function showLink(client: Client, chat: Chat): void {
  const plot = new Plot("#4fd8ff", 60, byId("rtt-plot", HTMLCanvasElement));
  const put = (id: string, text: string) => setText(byId(id, HTMLElement), text);
  setInterval(() => {
    if (client.status.state !== "connected") return;
    const { rttMs, loss, jitterMs, level } = client.quality;
    put("rtt", `${rttMs.toFixed(0)} ms`);
    put("loss", `${(loss * 100).toFixed(1)}%`);
    put("jitter", `${jitterMs.toFixed(0)} ms`);
    put("level", level);
    plot.add(rttMs);
    const badge = byId("weak", HTMLElement);
    badge.hidden = level === "good";
    badge.dataset.tone = byId("level", HTMLElement).dataset.tone = level;
  }, refreshMs);

  let node = "";
  let lostAt = 0;
  client.on("status", ({ state, attempt, resumed }) => {
    if (state === "reconnecting" && attempt === 1) lostAt = performance.now();
    if (state !== "connected" || !client.info) return;
    const took = `${Math.round(performance.now() - lostAt)} ms`;
    if (resumed && client.info.node === node) chat.note(`Resumed after ${took}`);
    else if (resumed) chat.note(`Match moved from ${node} to ${client.info.node}; resumed after ${took}`);
    node = client.info.node;
    put("node", node);
  });
}

/** Wires the controls that break the link or the host. */
export async function offerFaults(client: Client, matchId: string, network: FaultyNetwork, chat: Chat) {
  const delay = byId("delay", HTMLInputElement);
  delay.oninput = () => {
    network.delayMs = delay.valueAsNumber;
    setText(byId("delay-value", HTMLElement), `+${delay.value} ms`);
  };
  const button = (id: string, action: () => Promise<void> | void) => {
    const control = byId(id, HTMLButtonElement);
    control.onclick = async () => {
      // Otherwise the next press of Enter, meant for the chat, would do it again.
      control.blur();
      try {
        await action();
      } catch (error) {
        chat.note(messageOf(error));
      }
    };
    return control;
  };
  button("drop", () => network.drop(dropMs));
  const onHost = (id: "kill" | "drain", done: string) =>
    button(id, async () => {
      allow(false);
      chat.note(`${done} ${(await dev[id](matchId)).node}`);
    });
  const hostButtons = [onHost("kill", "Killed"), onHost("drain", "Draining")];
  const allow = (allowed: boolean) => {
    for (const control of hostButtons) control.disabled = !allowed;
  };

  // A match without a standby would not outlive its host.
  while (client.status.state !== "closed" && client.status.state !== "failed") {
    const hosts = await dev.hosts(matchId).catch(() => undefined);
    setText(byId("standby", HTMLElement), hosts?.standby || "none");
    allow(Boolean(hosts?.standby) && client.status.state === "connected");
    await sleep(1000);
  }
  allow(false);
}
