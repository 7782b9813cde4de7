import type { MessageKind } from "../gen/rally/wire/v1/wire_pb.js";

/** A whole reliable message. */
export interface Reliable {
  readonly kind: MessageKind;
  readonly tick: number;
  readonly payload: Uint8Array;
}

/** Holds the commands that have not committed. It outlives links. */
export class Outbox {
  /** The number of the last message released. */
  position = 0;
  bytes = 0;
  readonly messages: Reliable[] = [];

  /** Returns the message's number. */
  push(message: Reliable): number {
    this.bytes += message.payload.length;
    return this.position + this.messages.push(message);
  }

  release(position: number): void {
    for (const message of this.messages.splice(0, Math.max(position - this.position, 0))) {
      this.bytes -= message.payload.length;
      this.position++;
    }
  }
}
