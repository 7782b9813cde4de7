import type { Client } from "./client.js";
import type { Snapshot } from "./updates.js";

export interface Interpolation<State> {
  /** Reads a snapshot. Its result is cached, so `blend` must not change it. */
  decode(snapshot: Snapshot): State;
  /** Mixes two states: 0 is `from` and 1 is `to`. When snapshots run out, the fraction briefly goes above 1. */
  blend(from: State, to: State, fraction: number): State;
}

/** Shows the rest of the world smoothly, by drawing it a little in the past: just far enough for the link's jitter. */
export class Interpolator<State> {
  private readonly cache = new WeakMap<Snapshot, { state: State }>();

  constructor(
    private readonly client: Client,
    private readonly game: Interpolation<State>,
  ) {}

  /** What to draw now. The tick that was shown goes with the next `setInput`, for the game's lag compensation. */
  sample(): State | undefined {
    const moment = this.client.show();
    if (!moment) return undefined;
    const { from, to, fraction } = moment;
    return from === to ? this.decode(to) : this.game.blend(this.decode(from), this.decode(to), fraction);
  }

  private decode(snapshot: Snapshot): State {
    const cached = this.cache.get(snapshot) ?? { state: this.game.decode(snapshot) };
    this.cache.set(snapshot, cached);
    return cached.state;
  }
}
