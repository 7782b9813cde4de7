import type { MessageInitShape } from "@bufbuild/protobuf";
import { encode } from "../codec.js";
import type { Envelope, EnvelopeSchema } from "../gen/rally/wire/v1/wire_pb.js";
import { EnvelopeTable } from "../gen/tables.js";
import type { Settings } from "../settings.js";
import { concat, Malformed, maxEnvelope, uint64 } from "../wire.js";
import { Budget } from "./budget.js";
import { Flights, type Part } from "./flights.js";
import { Loss } from "./loss.js";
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
/** About what IP, the transport and its encryption add to an envelope. */
const packetOverhead = 60;

/** A packet whose fate is not settled, or that waits behind one. */
interface Sent {
  readonly at: number;
  readonly size: number;
  readonly parts: Part[];
  acked?: boolean;
}

/**
 * The client's end of one link: packet numbers, acknowledgements, loss repair, the byte budget and the
 * heartbeat. It holds no socket or clock. For each envelope call `receive`, then `keep`; call `pack` by `deadline`.
 */
export class Conn {
  readonly rtt: Rtt;
  readonly loss = new Loss();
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
  private readonly awaited = new Map<number, Sent>();
  private readonly budget: Budget;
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
    this.budget = new Budget(now);
    this.heard = this.lastAcked = this.lastPing = now;
  }

  /** Starts sending all that the outbox holds and will hold. */
  attach(outbox: Outbox): void {
    this.flights = new Flights(outbox, this.rtt, this.loss, this.budget);
  }

  /** Takes an envelope's acknowledgements and position. It returns false for a repeat, which must be dropped. */
  receive(envelope: Envelope, now: number): boolean {
    const ack = Number(envelope.ack);
    if (Number(envelope.seq) === 0 || ack >= this.nextSeq) throw new Malformed("impossible packet numbers");
    if (!this.received.isNew(Number(envelope.seq))) return false;
    this.heard = now;
    this.askedAt = Infinity;
    const newest = this.awaited.get(ack);
    if (newest && !newest.acked && newest.at >= this.stalledAt) {
      const sample = Math.max(now - newest.at - envelope.ackDelayUs / 1000, 0);
      this.rtt.add(sample);
      this.budget.observe(sample, newest.size + payloadSize(envelope), now);
    }
    // Any packet sent before this had time to arrive before the envelope left, even if it was overtaken.
    const overdue = Math.max(newest?.at ?? 0, now - (this.rtt.latest ?? 0)) - this.rtt.reordering();
    this.settle(ack, envelope.ackBits, overdue, now);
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

  /** How often one command has been lost while later packets arrived. */
  get worstLosses(): number {
    return this.flights?.worstLosses ?? 0;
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
    const head = encode(EnvelopeTable, {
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

    this.budget.refill(now);
    const parts = (this.paced <= now && this.flights?.take(maxEnvelope - head.length, seq, now)) || [];
    if (ping || parts.length > 0) this.askedAt = Math.min(this.askedAt, now);
    if (parts.length > 0) this.paced = Math.max(this.paced, now - paceBurst * paceMs) + paceMs;
    // Two encoded messages, one after the other, decode as one.
    const packet = concat([head, encode(EnvelopeTable, { messages: parts.map(describe) })]);
    const size = packet.length + packetOverhead;
    this.budget.spend(size);
    this.awaited.set(seq, { at: now, size, parts });
    this.awaited.delete(seq - maxAwaited);
    return packet;
  }

  /** The heartbeat. It comes sooner while only the server's position is awaited, which may have been lost. */
  private pingDeadline(): number {
    const rto = this.rtt.timeout();
    const awaitingCommit = this.flights?.outbox.messages.length && this.flights.deadline() === Infinity;
    return Math.max(this.lastAcked + (awaitingCommit ? rto : this.settings.heartbeatMs), this.lastPing + rto);
  }

  /** Applies acknowledgements, and takes for losses the gaps that were sent by `overdue`. Fates count in order. */
  private settle(ack: number, bits: number, overdue: number, now: number): void {
    let undecided = false;
    for (const [seq, packet] of this.awaited) {
      if (seq > ack) return;
      if (!packet.acked && acknowledges(ack, bits, seq)) {
        packet.acked = true;
        this.lastAcked = now;
        for (const part of packet.parts) part.acked = true;
      }
      // Beyond the bits there is no telling, and an outage says little about the link after it.
      const told = packet.acked || ack - seq <= ackBits;
      undecided ||= told && !packet.acked && packet.at > overdue;
      if (undecided) continue;
      this.awaited.delete(seq);
      for (const part of packet.parts) this.flights?.lose(part, seq);
      if (!told) continue;
      this.counts[packet.acked ? "acked" : "lost"]++;
      this.loss.add(!packet.acked);
      this.budget.settle(packet.size);
    }
  }
}

function describe({ number, message: { kind, tick }, fragment, fragments, payload }: Part) {
  return { number: uint64(number), kind, tick: uint64(tick), fragment, fragments, payload };
}

/** Near enough to an envelope's size. */
function payloadSize({ snapshot, messages }: Envelope): number {
  return messages.reduce((size, { payload }) => size + payload.length, snapshot?.body.length ?? 0);
}
