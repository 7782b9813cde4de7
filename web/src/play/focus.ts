// Who gets a key: the control that has the focus, if it has a use for it, or else the game.
import { byId } from "../shared/dom.js";

export function isForControl({ target, key }: KeyboardEvent): boolean {
  if (target instanceof HTMLButtonElement) return key === " " || key === "Enter";
  if (!(target instanceof HTMLInputElement)) return false;
  return target.type === "text" || key.startsWith("Arrow");
}

/** Enter opens the chat. Escape, or a touch of the arena, gives the keys back to the game. */
export function manageFocus(): void {
  const release = () => document.activeElement instanceof HTMLElement && document.activeElement.blur();
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") release();
    if (event.key !== "Enter" || isForControl(event)) return;
    event.preventDefault();
    byId("message", HTMLInputElement).focus();
  });
  byId("arena", HTMLElement).addEventListener("pointerdown", release);
  // A button that kept the focus after a click would take the next dash for another click.
  addEventListener("click", ({ target, detail }) => {
    if (detail > 0 && target instanceof HTMLButtonElement) target.blur();
  });
}
