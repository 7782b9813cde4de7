import type { Status } from "@rally/client";
import { byId, setText } from "../shared/dom.js";

export function showOverlay(title: string, detail: string, final: boolean): void {
  setText(byId("overlay-title", HTMLElement), title);
  setText(byId("overlay-detail", HTMLElement), detail);
  byId("spinner", HTMLElement).hidden = final;
  byId("again", HTMLElement).hidden = !final;
  byId("overlay", HTMLElement).hidden = false;
}

export function showStatus({ state, attempt, reason }: Status): void {
  document.body.dataset.state = state;
  if (state === "connected") byId("overlay", HTMLElement).hidden = true;
  else if (state === "connecting") showOverlay("Joining", attempt > 1 ? `Attempt ${attempt}` : "", false);
  else if (state === "reconnecting") showOverlay("Reconnecting", `Attempt ${attempt}: ${reason}`, false);
  else if (state === "failed") showOverlay("Disconnected", reason, true);
  else if (state === "closed") showOverlay("Match over", reason, true);
}
