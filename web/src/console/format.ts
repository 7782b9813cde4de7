import { type Timestamp, timestampMs } from "@bufbuild/protobuf/wkt";
import type { Match } from "../gen/rally/v1/match_pb.js";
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

export function standbyOf(match: Match): Cell {
  return match.standby || (match.result ? "–" : ["unprotected", "poor"]);
}
