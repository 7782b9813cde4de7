const explanations = {
  badToken: "the token is damaged, or from another cluster",
  expired: "the token has expired",
  seatGone: "the seat is gone",
  replaced: "another client has taken this seat",
  matchOver: "the match is over",
  wrongVersion: "the server does not speak this client's protocol version",
  full: "the match takes no more spectators",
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
