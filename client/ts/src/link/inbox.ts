import type { Message } from "../gen/rally/wire/v1/wire_pb.js";
import { fragmentSize, Malformed, maxMessage, windowBytes, windowMessages } from "../wire.js";
import { Fragments } from "./fragments.js";
import type { Reliable } from "./outbox.js";

/** Turns fragments, repeats and early arrivals into each message once, in order. */
export class Inbox {
  private readonly waiting = new Map<number, { first: Message; fragments: Fragments }>();
  private bytes = 0;

  /** `position` is the number of the last message handed on. */
  constructor(public position = 0) {}

  /** Takes the messages of one envelope. If it returns false, the envelope must not be acknowledged. */
  accept(messages: readonly Message[]): boolean {
    if (messages[0] && Number(messages[0].number) === 0) throw new Malformed("a message has no number");
    let number = 0;
    let keptAll = true;
    for (const message of messages) {
      number = Number(message.number) || number + 1;
      keptAll = this.keep(number, message) && keptAll;
    }
    return keptAll;
  }

  pop(): Reliable | undefined {
    const next = this.waiting.get(this.position + 1);
    if (!next?.fragments.complete) return undefined;
    this.waiting.delete(++this.position);
    const payload = next.fragments.join();
    this.bytes -= payload.length;
    return { kind: next.first.kind, tick: Number(next.first.tick), payload };
  }

  private keep(number: number, message: Message): boolean {
    if (message.fragments > Math.ceil(maxMessage / fragmentSize))
      throw new Malformed("a message is too large");
    if (number <= this.position) return true;
    if (number > this.position + windowMessages || this.bytes > windowBytes) return false;
    const held = this.waiting.get(number) ?? { first: message, fragments: new Fragments(message.fragments) };
    this.bytes += held.fragments.add(message.fragment, message.fragments, message.payload);
    this.waiting.set(number, held);
    return true;
  }
}
