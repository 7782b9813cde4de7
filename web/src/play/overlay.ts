import type { Status } from "@rally/client";
import { byId, setText } from "../shared/dom.js";
import { ofStatus, type Words } from "./words.js";

export function isOver({ state }: Status): boolean {
  return state === "failed" || state === "closed";
}

export function showOverlay([title, detail]: Words, final: boolean): void {
  setText(byId("overlay-title", HTMLElement), title);
  setText(byId("overlay-detail", HTMLElement), detail);
  byId("spinner", HTMLElement).hidden = final;
  byId("again", HTMLElement).hidden = !final;
  byId("overlay", HTMLElement).hidden = false;
  if (final) byId("invite", HTMLButtonElement).disabled = true;
}

export function showStatus(status: Status): void {
  document.body.dataset.state = status.state;
  if (status.state === "connected") byId("overlay", HTMLElement).hidden = true;
  else showOverlay(ofStatus(status), isOver(status));
}
