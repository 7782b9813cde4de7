import type { Api } from "./api.js";
import type { Rights } from "./rights.js";

/** What the console gives each of its panels. */
export interface Console {
  readonly api: Api;
  readonly rights: Rights;
  /** The nodes that did not answer when they were last listed. */
  readonly silentNodes: Set<string>;
  /** Runs what the operator asked for, and refreshes. `what` follows "Could not", as in "drain node-1". */
  act(what: string, action: () => Promise<unknown>): void;
  /** Refreshes every panel at once. */
  refresh(): void;
}

/** One part of the console, refreshed about once a second while it is in view. */
export interface Panel {
  /** Its `.note` says what `refresh` gave, or that what it shows is out of date. */
  readonly root: HTMLElement;
  /** Gives what there is to say beside the data, such as that there is none. */
  refresh(isCurrent: () => boolean): Promise<string>;
}
