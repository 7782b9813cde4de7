import { decode } from "./codec.js";
import type { Emitter } from "./emitter.js";
import { RequestError } from "./errors.js";
import { type Message, MessageKind, type Welcome } from "./gen/rally/wire/v1/wire_pb.js";
import {
  CheckpointChunkTable,
  FrameTable,
  LockstepCheckpointTable,
  RejectedTable,
  ReplyTable,
} from "./gen/tables.js";
import { Inbox } from "./link/inbox.js";
import { Outbox, type Reliable } from "./link/outbox.js";
import { Requests } from "./requests.js";
import type { Settings } from "./settings.js";
import type { Stats } from "./updates.js";
import { concat, Malformed, utf8 } from "./wire.js";

/** Bounds a lockstep frame or checkpoint, in pieces of 64 KiB. */
const maxPieces = 256;

/** The reliable messages of a session, in both directions. It outlives links. */
export class Channel {
  readonly outbox = new Outbox();
  readonly requests = new Requests();
  private inbox = new Inbox();
  private framePieces: Uint8Array[] = [];
  private chunks: Uint8Array[] = [];
  /** In lockstep, the tick that a command sent now is meant for. */
  commandTick = 0;
  /** A result that was too large to come with the end of the match. */
  result: Uint8Array | undefined;

  constructor(
    private readonly settings: Settings,
    private readonly stats: Stats,
    private readonly emitter: Emitter,
  ) {}

  /** The number of the last message handed to the app. */
  get position(): number {
    return this.inbox.position;
  }

  /** Takes up where the server says that the seat stands. A resume is given by the first pending command that it named. */
  align(welcome: Welcome, firstPending: number): void {
    const resumed = firstPending > 0;
    const [committed, skipTo] = [Number(welcome.nextCommand) - 1, Number(welcome.nextMessage) - 1];
    // Positions that do not meet mean a gap, whether or not the server has said so.
    const rewound = resumed && committed + 1 < firstPending;
    if (resumed && !rewound) this.outbox.release(committed);
    else this.outbox.position = Math.max(committed, 0);
    if (welcome.resync || rewound || (resumed && skipTo > this.position)) this.resync();
    this.inbox = new Inbox(Math.max(skipTo, welcome.resync ? 0 : this.position));
  }

  hasRoom(bytes: number): boolean {
    const { maxPendingCommands, maxPendingBytes } = this.settings;
    return this.outbox.messages.length < maxPendingCommands && this.outbox.bytes + bytes <= maxPendingBytes;
  }

  /** Hands on what is next in order. If it returns false, the envelope must not be acknowledged. */
  receive(messages: readonly Message[]): boolean {
    const kept = this.inbox.accept(messages);
    for (let message = this.inbox.pop(); message; message = this.inbox.pop()) {
      try {
        this.deliver(message);
      } catch {
        // The message cannot be had again, and there is never a silent gap.
        this.resync();
      }
    }
    return kept;
  }

  private resync(): void {
    this.framePieces = [];
    this.chunks = [];
    this.requests.failAll(new RequestError("lost"));
    this.stats.resyncs++;
    this.emitter.emit("resync", undefined);
  }

  private reply(encoded: Uint8Array): void {
    const { command, payload, refused } = decode(ReplyTable, encoded);
    const reply = refused
      ? {
          command: Number(command),
          payload: new Uint8Array(),
          error: new RequestError("refused", utf8(payload)),
        }
      : { command: Number(command), payload };
    if (!this.requests.answer(reply)) this.emitter.emit("reply", reply);
  }

  private deliver({ kind, tick, payload }: Reliable): void {
    if (this.framePieces.length + this.chunks.length > maxPieces) throw new Malformed("too many pieces");
    if (kind === MessageKind.UNSPECIFIED) {
      this.emitter.emit("event", { tick, payload });
    } else if (kind === MessageKind.REJECTED) {
      const { commands } = decode(RejectedTable, payload);
      for (const command of commands.length > 0 ? commands : [0]) {
        this.requests.fail(Number(command), new RequestError("rejected"));
        this.emitter.emit("rejected", { command: Number(command) });
      }
    } else if (kind === MessageKind.REPLY) {
      this.reply(payload);
    } else if (kind === MessageKind.RESULT) {
      this.result = payload;
    } else if (kind === MessageKind.FRAME_PIECE) {
      this.framePieces.push(payload);
    } else if (kind === MessageKind.FRAME) {
      const frame = decode(FrameTable, concat([...this.framePieces.splice(0), payload]));
      this.commandTick = Number(frame.tick) + frame.inputDelay;
      this.emitter.emit("frame", frame);
    } else if (kind === MessageKind.CHECKPOINT) {
      const { index, count, data } = decode(CheckpointChunkTable, payload);
      if (index === 0) this.chunks = [];
      if (index !== this.chunks.length || this.chunks.push(data) < count) return;
      this.emitter.emit("checkpoint", decode(LockstepCheckpointTable, concat(this.chunks.splice(0))));
    }
  }
}
