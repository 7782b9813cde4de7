import type { LockstepGame } from "@rally/client";
import type { Say } from "./words.js";

export function mix(state: Buffer, number: number): void {
  state.writeUInt32BE((state.readUInt32BE() * 31 + number) >>> 0);
}

/** The copy of the lockstep game. Its state is its save. */
export function tally(say: Say): LockstepGame<Buffer> {
  return {
    load({ tick, save }) {
      const state = Buffer.from(save);
      say("checkpoint", tick, state.readUInt32BE());
      return state;
    },
    step(state, { number, players, commands, random }) {
      for (const { seat } of players) mix(state, seat);
      for (const { seat, payload } of commands) {
        mix(state, seat);
        for (const byte of payload) mix(state, byte);
      }
      mix(state, random.intN(1000));
      say("frame", number, state.readUInt32BE());
      return state;
    },
    save: (state) => state,
  };
}
