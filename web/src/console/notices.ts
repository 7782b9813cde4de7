import { byId, element, messageOf } from "../shared/dom.js";
import { hasCode } from "./api.js";
import type { Tone } from "./rows.js";

const goodNewsMs = 4000;
const badNewsMs = 15_000;
const mostShown = 3;

/** Shows a line over the page, wherever that is scrolled to, until it is dismissed or grows old. */
export function notify(text: string, tone: Tone): void {
  const list = byId("notices", HTMLElement);
  const dismiss = element("button", "", "Dismiss");
  const notice = element("li", "panel", element("span", "", text), dismiss);
  notice.dataset.tone = tone;
  dismiss.onclick = () => notice.remove();
  setTimeout(() => notice.remove(), tone === "good" ? goodNewsMs : badNewsMs);
  list.prepend(notice);
  list.children.item(mostShown)?.remove();
}

export function notifyFailure(what: string, error: unknown): void {
  const inDoubt = hasCode(error, "no_answer", "unavailable", "deadline_exceeded");
  notify(`Could not ${what}: ${messageOf(error)}.${inDoubt ? " It may yet take effect." : ""}`, "bad");
}
