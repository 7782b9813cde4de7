// The keyboard and the touch screen, as the game's Stick.
import { $ } from "./page.js";

/** How far a drag goes for full speed, in pixels. */
const fullDrag = 40;
/** A tap may be shorter than a tick, so it is held for a few. */
const tapMs = 100;

/** @type {Set<string>} */
const held = new Set();
/** @type {{ id: number, fromX: number, fromY: number, x: number, y: number } | undefined} */
let drag;
let dashUntil = 0;

const dash = () => {
  dashUntil = performance.now() + tapMs;
};

export function readStick() {
  /** @param {string[]} codes */
  const any = (...codes) => (codes.some((code) => held.has(code)) ? 10 : 0);
  return {
    x: drag?.x ?? any("ArrowRight", "KeyD") - any("ArrowLeft", "KeyA"),
    y: drag?.y ?? any("ArrowDown", "KeyS") - any("ArrowUp", "KeyW"),
    dash: held.has("Space") || performance.now() < dashUntil,
  };
}

addEventListener("keydown", (event) => {
  if ($("#game").hidden || event.ctrlKey || event.metaKey) return;
  if (/^(Arrow|Space)/.test(event.code)) event.preventDefault();
  if (event.code === "Space") dash();
  held.add(event.code);
});
addEventListener("keyup", ({ code }) => held.delete(code));
// A key that is let go in another window sends no keyup.
addEventListener("blur", () => held.clear());

$("#dash").onpointerdown = dash;
$("#game").onpointerdown = ({ target, pointerId, clientX, clientY }) => {
  if (target instanceof Element && target.closest("button, a")) return;
  drag ??= { id: pointerId, fromX: clientX, fromY: clientY, x: 0, y: 0 };
};
addEventListener("pointermove", ({ pointerId, clientX, clientY }) => {
  if (drag?.id !== pointerId) return;
  const [x, y] = [clientX - drag.fromX, clientY - drag.fromY];
  const scale = 10 / Math.max(Math.hypot(x, y), fullDrag);
  [drag.x, drag.y] = [Math.round(x * scale), Math.round(y * scale)];
});

/** @param {PointerEvent} event */
function release({ pointerId }) {
  if (drag?.id === pointerId) drag = undefined;
}
addEventListener("pointerup", release);
addEventListener("pointercancel", release);
