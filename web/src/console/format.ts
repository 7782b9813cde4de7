import { toJson } from "@bufbuild/protobuf";
import { type Timestamp, timestampDate, timestampMs, type Value, ValueSchema } from "@bufbuild/protobuf/wkt";
import { EndReason, type Match, MatchState, type Result } from "../gen/rally/v1/match_pb.js";
import { legible } from "./id.js";
import type { Cell } from "./rows.js";

export function span(seconds: number): string {
  if (seconds < 120) return `${Math.max(0, Math.round(seconds))} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function age(since: Timestamp | undefined): string {
  return since ? span((Date.now() - timestampMs(since)) / 1000) : "";
}

export function count(n: number, one: string, many = `${one}s`): string {
  return `${n} ${n === 1 ? one : many}`;
}

/** Turns an enum's name, such as ENDED_BY_API, into words. A value from a newer release has none. */
export function words(name: string | undefined): string {
  return (name ?? "unknown").toLowerCase().replaceAll("_", " ");
}

export function when(time: Timestamp | undefined): string {
  return time?.seconds ? timestampDate(time).toLocaleString() : "";
}

export function reasonOf({ reason, report, round }: Result): Cell {
  if (report) return `report of round ${round}`;
  const faults = [EndReason.GAME_ERROR, EndReason.SHUT_DOWN, EndReason.LOST];
  return [words(EndReason[reason]), faults.includes(reason) ? "bad" : ""];
}

function isOnANode({ state }: Match): boolean {
  return state !== MatchState.ENDED && state !== MatchState.PARKED;
}

/** A list gives a match's state from its record, which says running until the cluster gives up on its owner. */
export function stateOf(match: Match, silentNodes?: ReadonlySet<string>): Cell {
  if (match.state === MatchState.UNREACHABLE) return ["unreachable", "bad"];
  if (isOnANode(match) && silentNodes?.has(match.node)) return ["owner not answering", "bad"];
  if (match.state === MatchState.PARKED && match.parkingError) return ["parked, cannot wake", "bad"];
  return [words(MatchState[match.state]), match.state === MatchState.RUNNING ? "good" : ""];
}

export function ownerOf(match: Match): Cell {
  return (isOnANode(match) && match.node) || "–";
}

export function standbyOf(match: Match): Cell {
  return isOnANode(match) ? match.standby || ["unprotected", "poor"] : "–";
}

/** A game's value as JSON, on one line unless it is indented. */
export function jsonOf(value: Value | undefined, indent = 0): string {
  if (!value?.kind.case) return "";
  const lines = JSON.stringify(toJson(ValueSchema, value), null, indent).split("\n");
  return lines.map((line) => line.replace(/\S.*/s, legible)).join("\n");
}
