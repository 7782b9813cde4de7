// The Rally client for browsers, Node and mini-game runtimes.
import "./text.js";

export { Client, type Options } from "./client.js";
export { type ErrorCode, RallyError, RequestError, type RequestErrorCode } from "./errors.js";
export { type Interpolation, Interpolator } from "./interpolator.js";
export { LobbyError, type LobbyErrorCode } from "./lobby/error.js";
export { Lobby } from "./lobby/lobby.js";
export type { HeldSeat, JoinOptions, LobbyOptions, Match, Party, Room } from "./lobby/types.js";
export type { SessionStore } from "./lobby/web.js";
export {
  type Change,
  type Checkpoint,
  Lockstep,
  type LockstepGame,
  type Player,
  type Tick,
} from "./lockstep.js";
export {
  type Platform,
  type Socket,
  type SocketEvents,
  type WebSocketClass,
  webPlatform,
} from "./platform.js";
export { type Prediction, Predictor } from "./predictor.js";
export type { Random } from "./random.js";
export type { RequestOptions } from "./requests.js";
export {
  defaultSettings,
  type QualitySettings,
  type Settings,
  type SettingsPatch,
  type Threshold,
} from "./settings.js";
export { TypedClient } from "./typed-client.js";
export type { Changes, Fields, GameTypes, Untyped, Value } from "./types.js";
export type {
  Info,
  Level,
  Quality,
  Reply,
  Snapshot,
  State,
  Stats,
  Status,
  Transport,
  Updates,
} from "./updates.js";
