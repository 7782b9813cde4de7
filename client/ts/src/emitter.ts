import type { Frame, LockstepCheckpoint } from "./gen/rally/wire/v1/wire_pb.js";
import type { Platform } from "./platform.js";
import type { Updates } from "./updates.js";

export interface AllUpdates extends Updates {
  frame: Frame;
  checkpoint: LockstepCheckpoint;
  /** Every command has committed. */
  drained: undefined;
}

type Listeners = { [Kind in keyof AllUpdates]?: Set<(update: AllUpdates[Kind]) => void> };

/** Holds updates until the session is between steps, so that a listener may call the client, or throw. */
export class Emitter {
  private readonly listeners: Listeners = {};
  private readonly queue: (() => void)[] = [];
  private flushing = false;

  constructor(private readonly platform: Platform) {}

  on<Kind extends keyof AllUpdates>(kind: Kind, listener: (update: AllUpdates[Kind]) => void): () => void {
    const all: { [K in Kind]?: Set<(update: AllUpdates[K]) => void> } = this.listeners;
    const listeners = all[kind] ?? new Set();
    all[kind] = listeners.add(listener);
    return () => void listeners.delete(listener);
  }

  emit<Kind extends keyof AllUpdates>(kind: Kind, update: AllUpdates[Kind]): void {
    this.queue.push(() => {
      for (const listener of Array.from(this.listeners[kind] ?? [])) {
        try {
          listener(update);
        } catch (error) {
          this.platform.after(0, () => {
            throw error;
          });
        }
      }
    });
  }

  flush(): void {
    if (this.flushing) return;
    this.flushing = true;
    // This also reaches what the listeners add.
    for (const deliver of this.queue) deliver();
    this.queue.length = 0;
    this.flushing = false;
  }
}
