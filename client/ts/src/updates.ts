// What a client tells its app.
import type { RallyError, RequestError } from "./errors.js";

/** Failed and closed are final. */
export type State = "idle" | "connecting" | "connected" | "reconnecting" | "failed" | "closed";

/** How a link travels. WebTransport carries datagrams, so a lost packet holds up no other. */
export type Transport = "webtransport" | "websocket";

/** A change of state, or a further attempt to connect. */
export interface Status {
  readonly state: State;
  /** Counts the tries since the client was last connected, from 1. */
  readonly attempt: number;
  /** Marks a return to connected. Every missed event follows, or else a resync. */
  readonly resumed: boolean;
  /** What caused the change, in words. */
  readonly reason: string;
  /** Set when the state is failed. */
  readonly error?: RallyError;
}

/** The match, and this client's place in it. */
export interface Info {
  readonly matchId: string;
  readonly game: string;
  readonly gameVersion: number;
  readonly playerId: string;
  /** -1 for a spectator. */
  readonly seat: number;
  readonly team: number;
  readonly tickRate: number;
  readonly lockstep: boolean;
  /** The node that hosts the match now. */
  readonly node: string;
  /** Rises when the match moves to another node, which may take its tick back a little. */
  readonly epoch: number;
}

/** All that this client may see at one tick. It is safe to keep, and must not be written to. */
export interface Snapshot {
  readonly epoch: number;
  readonly tick: number;
  /** By id, in no set order. An entity's data stays the same object until it changes. */
  readonly entities: ReadonlyMap<number, Uint8Array>;
}

/** Cut effects from fair down, and warn the player at bad. */
export type Level = "good" | "fair" | "poor" | "bad";

/** The link over the last three seconds. */
export interface Quality {
  readonly level: Level;
  readonly rttMs: number;
  readonly jitterMs: number;
  /** The share of packets lost, from 0 to 1. TCP hides most loss as jitter. */
  readonly loss: number;
}

export interface Stats {
  resumes: number;
  resyncs: number;
  hashMismatches: number;
  malformedFrames: number;
  snapshots: number;
  inputsSent: number;
  /** Inputs that were not there when their tick ran. */
  inputsMissed: number;
  bytesSent: number;
  bytesReceived: number;
}

/** The game's answer to a command. */
export interface Reply {
  /** The number that `send` returned. */
  readonly command: number;
  readonly payload: Uint8Array;
  /** Set if the game refused the command. */
  readonly error?: RequestError;
}

/** What `Client.on` can listen for, and what each listener is given. */
export interface Updates {
  status: Status;
  /** A reliable message from the game. Each comes once, in order. */
  event: { readonly tick: number; readonly payload: Uint8Array };
  /** A reply that no `request` is waiting for. */
  reply: Reply;
  snapshot: Snapshot;
  /** Events were missed for good, or the match went back to a checkpoint. Rebuild from the next snapshot. */
  resync: undefined;
  /** A round has begun. The first comes when the game starts. */
  round: { readonly number: number };
  /** The command with this number did not fit the schema, or made the game panic. 0 stands for an input. */
  rejected: { readonly command: number };
  /** The level has changed. */
  quality: Quality;
  /** The match is over, and every event has been handed on. `result` is JSON, or empty. */
  end: { readonly reason: string; readonly result: string };
}
