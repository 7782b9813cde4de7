import type { MessageInitShape } from "@bufbuild/protobuf";
import { type Envelope, EnvelopeSchema } from "../gen/rally/wire/v1/wire_pb.js";
import type { Settings } from "../settings.js";
import { concat, encode, Malformed, maxEnvelope, uint64 } from "../wire.js";
import { Flights, type Part } from "./flights.js";
import type { Outbox } from "./outbox.js";
import { ackBits, acknowledges, Received } from "./received.js";
import { Rtt } from "./rtt.js";

/** What the caller adds to a packet. */
export type Cargo = Omit<MessageInitShape<typeof EnvelopeSchema>, "$typeName" | "$unknown">;

/** An acknowledgement leaves before the packets that it is for outrun the ack bits. */
const ackEvery = ackBits / 2;
const ackDelayMs = 20;
/** Past this the oldest packet is forgotten, and what it carried is left to the time-out. */
const maxAwaited = 1024;
/** Pace a backlog of commands, so that with inputs it stays under the server's 240 packets a second. */
const paceMs = 10;
const paceBurst = 16;

/**
 * The client's end of one link: packet numbers, acknowledgements, resends and the heartbeat. It
 * holds no socket or clock. For each envelope call `receive`, then `keep`; call `pack` by `deadline`.
 */
export class Conn {
  readonly rtt: Rtt;
  /** The fates of the packets sent. */
  readonly counts = { acked: 0, lost: 0 };
  heard: number;
  /** When the first packet since `heard` left that the server must answer, or Infinity. */
  askedAt = Infinity;

  private readonly received = new Received();
  private highestAt = 0;
  private unacknowledged = 0;
  private ackDue = Infinity;
  private position = 0;

  private nextSeq = 1;
  private readonly awaited = new Map<number, { at: number; parts: Part[] }>();
  private flights: Flights | undefined;
  private lastAcked: number;
  private lastPing: number;
  private paced = -Infinity;
  private stalledAt = -Infinity;

  constructor(
    private readonly settings: Settings,
    now: number,
  ) {
    this.rtt = new Rtt(settings);
    this.heard = this.lastAcked = this.lastPing = now;
  }

  /** Starts sending all that the outbox holds and will hold. */
  attach(outbox: Outbox): void {
    this.flights = new Flights(outbox, this.rtt);
  }

  /** Takes an envelope's acknowledgements and position. It returns false for a repeat, which must be dropped. */
  receive(envelope: Envelope, now: number): boolean {
    const ack = Number(envelope.ack);
    if (Number(envelope.seq) === 0 || ack >= this.nextSeq) throw new Malformed("impossible packet numbers");
    if (!this.received.isNew(Number(envelope.seq))) return false;
    this.heard = now;
    this.askedAt = Infinity;
    const newest = this.awaited.get(ack);
    if (newest && newest.at >= this.stalledAt) {
      this.rtt.add(Math.max(now - newest.at - envelope.ackDelayUs / 1000, 0));
    }
    this.settle(ack, envelope.ackBits, now);
    this.flights?.outbox.release(Number(envelope.position));
    return true;
  }

  /** Acknowledges an envelope, and reports the last message that the app has been handed. `soon` is as if it had a ping. */
  keep(envelope: Envelope, position: number, now: number, soon = false): void {
    if (Number(envelope.seq) > this.received.highest) this.highestAt = now;
    this.received.add(Number(envelope.seq));
    this.position = position;
    if (++this.unacknowledged >= ackEvery) this.ackDue = now;
    else if (soon || envelope.messages.length > 0 || envelope.control || envelope.ping) {
      this.ackDue = Math.min(this.ackDue, now + ackDelayMs);
    }
  }

  /**
   * Notes that the runtime has only now run again, so that envelopes may be waiting unread. That time is
   * not the link's delay, nor the server's silence. A tab whose timers are slow is excused only once.
   */
  excuseStall(now: number): void {
    if (this.heard !== this.stalledAt) this.heard = this.stalledAt = now;
  }

  /** When the link itself next needs a packet to leave. */
  deadline(): number {
    const parts = Math.max(this.flights?.deadline() ?? Infinity, this.paced);
    return Math.min(this.ackDue, this.pingDeadline(), parts);
  }

  /** When the link is dead, if nothing is heard before. */
  expiry(): number {
    const { heartbeatMs, missedHeartbeats, maxTimeouts } = this.settings;
    return (this.flights?.worstTimeouts ?? 0) >= maxTimeouts
      ? 0
      : this.heard + missedHeartbeats * heartbeatMs;
  }

  /** Encodes the next packet: the cargo, and as much as fits of the commands that are due. */
  pack(cargo: Cargo, now: number): Uint8Array {
    const seq = this.nextSeq++;
    const { highest } = this.received;
    const ping = cargo.ping || this.pingDeadline() <= now;
    if (ping) this.lastPing = now;
    const head = encode(EnvelopeSchema, {
      ...cargo,
      seq: uint64(seq),
      ack: uint64(highest),
      ackBits: this.received.bits(),
      ackDelayUs: highest ? Math.min(Math.round(Math.max(now - this.highestAt, 0) * 1000), 0xffffffff) : 0,
      position: uint64(this.position),
      ping,
    });
    this.ackDue = Infinity;
    this.unacknowledged = 0;

    const parts = (this.paced <= now && this.flights?.take(maxEnvelope - head.length, seq, now)) || [];
    this.awaited.set(seq, { at: now, parts });
    this.awaited.delete(seq - maxAwaited);
    if (ping || parts.length > 0) this.askedAt = Math.min(this.askedAt, now);
    if (parts.length === 0) return head;
    this.paced = Math.max(this.paced, now - paceBurst * paceMs) + paceMs;
    const messages = parts.map(({ number, message, fragment, fragments, payload }) => {
      return {
        number: uint64(number),
        kind: message.kind,
        tick: uint64(message.tick),
        fragment,
        fragments,
        payload,
      };
    });
    // Two encoded messages, one after the other, decode as one.
    return concat([head, encode(EnvelopeSchema, { messages })]);
  }

  /** The heartbeat. It comes sooner while only the server's position is awaited, which may have been lost. */
  private pingDeadline(): number {
    const rto = this.rtt.timeout();
    const awaitingCommit = this.flights?.outbox.messages.length && this.flights.deadline() === Infinity;
    return Math.max(this.lastAcked + (awaitingCommit ? rto : this.settings.heartbeatMs), this.lastPing + rto);
  }

  /** A WebSocket keeps order, so any gap is a loss: on the hop from a relay, or to the rate limit. */
  private settle(ack: number, bits: number, now: number): void {
    for (const [seq, { parts }] of this.awaited) {
      if (seq > ack) return;
      this.awaited.delete(seq);
      const acked = acknowledges(ack, bits, seq);
      if (acked) this.lastAcked = now;
      if (ack - seq <= ackBits) this.counts[acked ? "acked" : "lost"]++;
      for (const part of parts) {
        part.acked ||= acked;
        if (part.lastSeq === seq) part.due = 0;
      }
    }
  }
}
