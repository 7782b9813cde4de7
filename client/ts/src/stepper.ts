import type { Platform } from "./platform.js";

/** A step that comes this long after its timer was due means that the runtime was not running. */
const stallMs = 100;

export interface Machine {
  stalled(now: number): void;
  /** Does what is due, and returns when to come back. */
  advance(now: number): number;
  /** Runs after each step, and may start another. */
  settled(): void;
}

/**
 * Drives a state machine with one timer. Every socket event and call advances the machine too, so
 * it keeps going in a background tab, where timers fire once a second or once a minute.
 */
export class Stepper {
  private wakeAt = Infinity;
  private cancel = () => {};

  constructor(
    private readonly platform: Platform,
    private readonly machine: Machine,
  ) {}

  readonly step = (action: (now: number) => void): void => {
    const now = this.platform.now();
    if (now > this.wakeAt + stallMs) this.machine.stalled(now);
    action(now);
    const wakeAt = this.machine.advance(now);
    if (wakeAt !== this.wakeAt) this.setTimer(wakeAt, now);
    this.machine.settled();
  };

  private setTimer(wakeAt: number, now: number): void {
    this.cancel();
    this.wakeAt = wakeAt;
    if (wakeAt === Infinity) return;
    // The step forgets wakeAt, so that a timer that fired early is set again.
    const wake = () => this.step(() => (this.wakeAt = Infinity));
    this.cancel = this.platform.after(Math.max(wakeAt - now, 1), wake);
  }
}
