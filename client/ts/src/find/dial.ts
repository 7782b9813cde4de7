import { decode, encode } from "../codec.js";
import type { OpenReply } from "../gen/rally/wire/v1/handshake_pb.js";
import { OpenReplyTable, OpenTable } from "../gen/tables.js";
import { Line, type Surroundings } from "../line.js";
import type { Settings } from "../settings.js";
import type { Transport } from "../updates.js";
import { version } from "../wire.js";
import type { Endpoint, Endpoints } from "./endpoints.js";

/** What all the dials of a session need. */
export interface DialContext extends Surroundings {
  readonly token: string;
  readonly settings: Settings;
  readonly endpoints: Endpoints;
}

/** One socket, from its opening until the node has answered `Open`. Its line is always its owner's to close. */
export class Dial {
  readonly line: Line;
  readonly timeout: number;
  /** How long the socket took to open, once it has. */
  openMs: number | undefined;
  /** How long the answer then took. */
  roundTripMs = 0;

  /** `answered` gets no reply if the socket closed, or the reply made no sense. */
  constructor(
    readonly endpoint: Endpoint,
    transport: Transport,
    context: DialContext,
    readonly started: number,
    public answered: (reply: OpenReply | undefined, now: number) => void,
    standbyId?: bigint,
  ) {
    const { url = "", pinned } = endpoint[transport] ?? {};
    this.timeout = started + context.settings.attemptTimeoutMs;
    this.line = new Line(transport, url, pinned ? context.endpoints.hashes : [], context, {
      open: (now) => {
        this.openMs = now - started;
        this.line.send(encode(OpenTable, { version, token: context.token, standbyId }));
      },
      message: (data, now) => {
        let reply: OpenReply | undefined;
        try {
          reply = decode(OpenReplyTable, data);
        } catch {
          context.stats.malformedFrames++;
        }
        this.roundTripMs = now - started - (this.openMs ?? 0);
        this.answered(reply, now);
      },
      close: (now) => this.answered(undefined, now),
    });
  }
}
