const explanations = {
  notFound: "there is no such room or party, or it has ended",
  full: "there is no room just now",
  locked: "the room takes no more players just now",
  mismatch: "that room is for another mode or version of the game",
  denied: "you are not let in",
  tooFast: "too many tries; wait a moment",
  timedOut: "no match was found in time",
  replaced: "another search of yours has taken this one's place",
  aborted: "it was called off",
  badSignIn: "your sign-in was refused; sign in again",
  invalid: "the lobby cannot do that",
  noLobby: "there is no lobby at this address",
  unreachable: "the servers cannot be reached",
};

export type LobbyErrorCode = keyof typeof explanations;

/** Why a call to the lobby failed. Its message can be shown to the player. */
export class LobbyError extends Error {
  override readonly name = "LobbyError";

  constructor(
    readonly code: LobbyErrorCode,
    message = "",
    /** What the server or the network said, for a log. */
    readonly detail = message,
  ) {
    super(message || explanations[code]);
  }
}

/** @internal An error in the Connect protocol's JSON. */
export interface Refusal {
  code?: string;
  message?: string;
}

const codes: Record<string, LobbyErrorCode | undefined> = {
  not_found: "notFound",
  resource_exhausted: "full",
  failed_precondition: "locked",
  permission_denied: "denied",
  deadline_exceeded: "timedOut",
  aborted: "replaced",
  already_exists: "replaced",
  unauthenticated: "badSignIn",
  invalid_argument: "invalid",
  unimplemented: "noLobby",
};

/** @internal The lobby begins a message with a field's name when that field is at fault. */
export function errorOf({ code: status = "", message = "" }: Refusal, hasRetryAfter: boolean): LobbyError {
  const field = /^(\w+): /.exec(message)?.[1];
  let code = codes[status] ?? "unreachable";
  if (code === "full" && hasRetryAfter) code = "tooFast";
  if (code === "locked" && field === "attributes") code = "mismatch";
  if (code === "invalid" && (field === "code" || field === "party")) code = "notFound";
  const isForPlayers = !field && code !== "badSignIn" && code !== "unreachable";
  return new LobbyError(code, isForPlayers || code === "invalid" ? message : "", message);
}
