const explanations = {
  badToken: "the token is damaged, or from another cluster",
  expired: "the token has expired",
  seatGone: "the seat is gone",
  replaced: "another client has taken this seat",
  matchOver: "the match is over",
  wrongVersion: "the server does not speak this client's protocol version",
  full: "the match takes no more spectators",
  noSchema: "the game has no schema that this client can read",
  cannotWake: "the match is parked, and its checkpoint is damaged or loads on no node",
  unreachable: "the match could not be reached",
  closed: "the client was closed",
};

export type ErrorCode = keyof typeof explanations;

/** Why a client failed. Every code is final: to play on, make a new client. */
export class RallyError extends Error {
  override readonly name = "RallyError";

  constructor(
    readonly code: ErrorCode,
    detail = "",
    /** With `matchOver`, why the match ended, such as "lost". Empty if the cluster did not say. */
    readonly endReason = "",
  ) {
    super(detail ? `${explanations[code]} (${detail})` : explanations[code]);
  }
}

const requestExplanations = {
  refused: "the game refused the command",
  rejected: "the command was rejected, and had no effect",
  lost: "the reply may have been lost in a resync",
  closed: "the client stopped before the reply came",
  aborted: "the wait for the reply was aborted",
};

export type RequestErrorCode = keyof typeof requestExplanations;

/**
 * Why a request has no reply. With `refused`, the message is the game's own reason. After `lost`,
 * `closed` or `aborted`, the command may or may not have had its effect.
 */
export class RequestError extends Error {
  override readonly name = "RequestError";

  constructor(
    readonly code: RequestErrorCode,
    message = "",
  ) {
    super(message || requestExplanations[code]);
  }
}
