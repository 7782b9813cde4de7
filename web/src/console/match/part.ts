import type { Match } from "../../gen/rally/v1/match_pb.js";
import type { Console } from "../panel.js";

/** One card of a match's page. It is made when the page opens, and lasts until another match does. */
export interface Part {
  readonly root: HTMLElement;
  /** Is called about once a second. If it rejects, the page is marked as out of date. */
  show(match: Match): void | Promise<void>;
  close?(): void;
}

export type MakePart = (host: Console, matchId: string) => Part;
