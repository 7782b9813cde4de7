import type { Point } from "./movement.js";
import { ahead, line, ring } from "./paint.js";

/** Bounds the effects in a tab that gets events but draws no frames. */
const maxEffects = 400;

interface Effect {
  readonly born: number;
  readonly lasts: number;
  /** Draws the effect at an age from 0 to 1. */
  readonly paint: (context: CanvasRenderingContext2D, age: number) => void;
}

/** Short-lived decoration. While `reduced`, only what tells the player something is kept. */
export class Effects {
  reduced = false;
  private live: Effect[] = [];
  private shakeUntil = 0;

  beam(from: Point, to: Point, color: string): void {
    this.add(380, (context, age) => {
      line(context, from, to, 260 * (1 - age), `${color}88`);
      line(context, from, to, 80 * (1 - age), "#ffffff");
    });
    this.sparks(to, color, 8);
  }

  explosion(at: Point, color: string): void {
    this.add(500, (context, age) => ring(context, at, 300 + 1400 * Math.sqrt(age), 120, color));
    this.sparks(at, color, 36);
  }

  sparks(at: Point, color: string, count: number): void {
    for (let i = 0; i < count && !this.reduced; i++) {
      const angle = Math.random() * 2 * Math.PI;
      const reach = (300 + count * 50) * (0.3 + Math.random());
      this.add(250 + Math.random() * 400, (context, age) => {
        const distance = reach * Math.sqrt(age);
        line(context, ahead(at, angle, distance), ahead(at, angle, distance + 160 * (1 - age)), 55, color);
      });
    }
  }

  trail(at: Point, color: string): void {
    if (!this.reduced) this.add(220, (context, age) => ring(context, at, 280 * (1 - age), 50, color));
  }

  shake(ms: number): void {
    if (this.reduced || matchMedia("(prefers-reduced-motion)").matches) return;
    this.shakeUntil = performance.now() + ms;
  }

  /** How far to shift the picture now. */
  tremor(now: number): Point {
    const size = Math.max(0, this.shakeUntil - now) * 0.5;
    return { x: Math.sin(now / 9) * size, y: Math.cos(now / 13) * size };
  }

  paint(context: CanvasRenderingContext2D, now: number): void {
    this.live = this.live.filter((effect) => now < effect.born + effect.lasts);
    for (const effect of this.live) {
      const age = Math.max(0, now - effect.born) / effect.lasts;
      context.globalAlpha = 1 - age;
      effect.paint(context, age);
    }
    context.globalAlpha = 1;
  }

  private add(lasts: number, paint: Effect["paint"]): void {
    if (this.live.length === maxEffects) this.live.shift();
    this.live.push({ born: performance.now(), lasts, paint });
  }
}
