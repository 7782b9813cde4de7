import type { Api } from "./api.js";

/** What the console gives each of its panels. */
export interface Console {
  readonly api: Api;
  /** Runs what the operator asked for, shows any error, and refreshes every panel. */
  act(action: () => Promise<unknown>): void;
}

/** One part of the console, refreshed about once a second. */
export interface Panel {
  refresh(): Promise<void>;
}
