import type { Client } from "./client.js";
import type { Snapshot } from "./updates.js";

export interface Prediction<State> {
  /** Reads the authoritative state from a snapshot. */
  restore(snapshot: Snapshot): State;
  /** Applies one tick's input, as the game does on the server. */
  step(state: State, input: Uint8Array, tick: number): State;
}

/** Shows a player's own actions at once. State is the part of the game that is predicted, such as a position. */
export class Predictor<State> {
  private reached = 0;

  constructor(
    private readonly client: Client,
    private readonly game: Prediction<State>,
  ) {}

  /** The tick that the last prediction reached. */
  get tick(): number {
    return this.reached;
  }

  /** Restores the newest snapshot and replays the inputs for later ticks, at most 120. */
  predict(): State | undefined {
    const { snapshot, play } = this.client.session;
    if (!snapshot) return undefined;
    const inputs = play?.snapshot ? play.inputs.after(snapshot.tick) : [];
    this.reached = inputs[inputs.length - 1]?.tick ?? snapshot.tick;
    return inputs.reduce(
      (state, { data, tick }) => this.game.step(state, data, tick),
      this.game.restore(snapshot),
    );
  }
}
