// What happened, as a player would say it.
import { type ErrorCode, LobbyError, type LobbyErrorCode, RallyError, type Status } from "@rally/client";

export type Words = readonly [title: string, detail: string];

const endings: Record<string, string | undefined> = {
  finished: "Thanks for playing.",
  ended_by_api: "An operator ended it.",
  nobody_came: "Nobody came in time.",
  abandoned: "Everyone had left.",
  game_error: "The game ran into a fault.",
  shut_down: "Its server shut down, and no other could take it.",
  lost: "Its server and the standby both went down.",
};

const failures: Partial<Record<ErrorCode, Words>> = {
  seatGone: ["You are out of this match", "You were away too long, or were removed."],
  expired: ["You are out of this match", "You were away too long."],
  replaced: ["Playing somewhere else", "Your seat was taken up in another window."],
  unreachable: ["Connection lost", "The servers could not be reached. Check your network."],
  wrongVersion: ["This page is out of date", "Load it again to play."],
};

const refusals: Partial<Record<LobbyErrorCode, string>> = {
  notFound: "That match has ended, or the link is not whole.",
  full: "There is no seat free just now.",
  locked: "That match is all but over.",
  tooFast: "Too many tries. Wait a minute.",
  timedOut: "No match was found in time.",
  unreachable: "The servers could not be reached. Check your network.",
};

function ofEnding(reason: string): Words {
  return ["Match over", endings[reason] ?? "It has ended."];
}

export function ofError(error: unknown): Words {
  if (error instanceof LobbyError) return ["Could not join", refusals[error.code] ?? error.message];
  if (!(error instanceof RallyError)) return ["Could not join", String(error)];
  if (error.code === "matchOver") return ofEnding(error.endReason);
  return failures[error.code] ?? ["Disconnected", "This match can no longer be played."];
}

/** For any state but connected. */
export function ofStatus({ state, attempt, reason, error }: Status): Words {
  if (state === "failed") return ofError(error);
  if (state === "closed") return ofEnding(reason);
  if (state !== "reconnecting") return ["Joining", attempt > 1 ? `Attempt ${attempt}` : ""];
  return ["Reconnecting", `Attempt ${attempt}. Your seat is kept for a while.`];
}
