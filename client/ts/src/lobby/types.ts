import type { Client, Options } from "../client.js";
import type { Signal } from "../requests.js";
import type { SessionStore } from "./web.js";

/** Who the player is, and where the lobby is. `platform` and `settings` go to each match's client. */
export interface LobbyOptions extends Pick<Options, "platform" | "settings"> {
  /** That of the players' port, or several with commas between. The default is the page's own folder. */
  readonly url?: string;
  /** What the player wants to be called. */
  readonly name?: string;
  /** A token from the studio's identity provider, or a function that gives a fresh one. Without it, a guest. */
  readonly jwt?: string | (() => string | Promise<string>);
  /** By default each tab is a guest of its own, who outlives a reload. With `localStorage`, the browser is one guest. */
  readonly storage?: SessionStore;
  /** They must be the same for all the players of a match, such as a client's version. */
  readonly attributes?: Readonly<Record<string, string>>;
  /** Round trips to regions, in milliseconds. */
  readonly latencies?: Readonly<Record<string, number>>;
}

/** A connected client. `code` is that of its room, and empty for a match that has none. */
export type Match<C extends Client = Client> = C & { readonly code: string };

export interface JoinOptions<C extends Client = Client> {
  /** Calls it off, and so leaves a queue. */
  readonly signal?: Signal;
  /** Is given the client before it connects: the time to add a `Lockstep`, or a listener that must miss nothing. */
  readonly prepare?: (client: Match<C>) => void;
}

/** Players who queue together. Set `size` to found a party, or `code` to join one. */
export interface Party {
  readonly size?: number;
  readonly code?: string;
  /** Is told the code to pass on, and how many players have yet to come. */
  readonly changed?: (code: string, missing: number) => void;
}

/** What any player may know of a public room. */
export interface Room {
  readonly matchId: string;
  readonly queue: string;
  readonly game: string;
  readonly players: number;
  readonly maxSeats: number;
  readonly labels: Readonly<Record<string, string>>;
}

/** A seat that the player still holds. */
export interface HeldSeat {
  readonly matchId: string;
  readonly token: string;
  readonly queue: string;
  readonly game: string;
  /** Empty unless the match is a room. */
  readonly code: string;
  readonly labels: Readonly<Record<string, string>>;
}
