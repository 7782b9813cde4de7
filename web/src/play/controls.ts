import { buttons, fullTilt, type Input, type Point } from "../arena/movement.js";
import { ring } from "../arena/paint.js";
import { isForControl } from "./focus.js";

/** A tap counts as held for this long, so that it cannot fall between two ticks. */
const tapMs = 50;
/** In CSS pixels: how far a thumb moves for full tilt, and for its stick's second action. */
const stickReach = 40;
const farReach = 95;
const still: Point = { x: 0, y: 0 };

const bindings = {
  left: ["KeyA", "ArrowLeft"],
  right: ["KeyD", "ArrowRight"],
  up: ["KeyW", "ArrowUp"],
  down: ["KeyS", "ArrowDown"],
  fire: ["Mouse0", "KeyF"],
  rail: ["Mouse2", "KeyE"],
  dash: ["Space", "ShiftLeft"],
};
const bound = new Set(Object.values(bindings).flat());

interface Stick {
  readonly side: "move" | "aim";
  readonly from: Point;
  to: Point;
}

/** Keyboard, mouse and touch, read as one Input. */
export class Controls {
  /** Until the first press or touch the fighter does not even turn, and so the bots spare it. */
  begun = false;
  private readonly held = new Set<string>();
  private readonly pressedAt = new Map<string, number>();
  private readonly sticks = new Map<number, Stick>();
  private cursor: Point | undefined;

  constructor(canvas: HTMLCanvasElement) {
    addEventListener("keydown", (event) => {
      const isShortcut = event.ctrlKey || event.metaKey || event.altKey;
      if (isShortcut || isForControl(event) || !bound.has(event.code)) return;
      event.preventDefault();
      this.press(event.code);
    });
    addEventListener("keyup", (event) => this.held.delete(event.code));
    canvas.addEventListener("mousedown", (event) => this.press(`Mouse${event.button}`));
    addEventListener("mouseup", (event) => this.held.delete(`Mouse${event.button}`));
    canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    addEventListener("blur", () => this.releaseAll());

    canvas.addEventListener("pointerdown", (event) => {
      if (event.pointerType === "mouse") return;
      event.preventDefault();
      const at = { x: event.offsetX, y: event.offsetY };
      this.begun = true;
      this.cursor = undefined;
      this.sticks.set(event.pointerId, {
        side: at.x < canvas.clientWidth / 2 ? "move" : "aim",
        from: at,
        to: at,
      });
    });
    canvas.addEventListener("pointermove", (event) => {
      const at = { x: event.offsetX, y: event.offsetY };
      const stick = this.sticks.get(event.pointerId);
      if (stick) stick.to = at;
      else if (event.pointerType === "mouse") this.cursor = at;
    });
    for (const end of ["pointerup", "pointercancel"] as const) {
      addEventListener(end, (event) => this.sticks.delete(event.pointerId));
    }
  }

  /** `aimAt` gives the direction from the player to a place on the canvas. */
  read(aimAt: (cursor: Point) => Point): Input {
    const on = (action: keyof typeof bindings) => Number(bindings[action].some((code) => this.isDown(code)));
    let move = tilt({ x: on("right") - on("left"), y: on("down") - on("up") }, 1);
    let aim = this.cursor && this.begun ? tilt(aimAt(this.cursor), 1) : move;
    let pressed = on("fire") * buttons.fire + on("rail") * buttons.rail + on("dash") * buttons.dash;
    for (const { side, from, to } of this.sticks.values()) {
      const pull = { x: to.x - from.x, y: to.y - from.y };
      const far = Math.hypot(pull.x, pull.y) > farReach;
      if (side === "move") {
        move = tilt(pull, stickReach);
        if (far) pressed |= buttons.dash;
      } else {
        aim = tilt(pull, 1);
        pressed |= far ? buttons.fire | buttons.rail : buttons.fire;
      }
    }
    return { move, aim, buttons: pressed };
  }

  paintSticks(context: CanvasRenderingContext2D): void {
    for (const { from, to } of this.sticks.values()) {
      ring(context, from, stickReach, 2, "#ffffff55");
      ring(context, from, farReach, 1, "#ffffff22");
      ring(context, to, 9, 18, "#ffffff66");
    }
  }

  private press(code: string): void {
    this.begun = true;
    if (!this.held.has(code)) this.pressedAt.set(code, performance.now());
    this.held.add(code);
  }

  private isDown(code: string): boolean {
    return this.held.has(code) || performance.now() < (this.pressedAt.get(code) ?? -tapMs) + tapMs;
  }

  private releaseAll(): void {
    this.held.clear();
    this.sticks.clear();
  }
}

/** Scales a direction to the game's stick, at full tilt from the given length up. */
function tilt({ x, y }: Point, full: number): Point {
  if (!x && !y) return still;
  const scale = fullTilt / Math.max(Math.hypot(x, y), full);
  return { x: Math.round(x * scale), y: Math.round(y * scale) };
}
