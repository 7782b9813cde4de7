import { Channel } from "./channel.js";
import { Claims, infoOf } from "./claim.js";
import { Emitter } from "./emitter.js";
import { type ErrorCode, RallyError, RequestError } from "./errors.js";
import type { DialContext } from "./find/dial.js";
import { Endpoints } from "./find/endpoints.js";
import { Links } from "./find/links.js";
import * as wire from "./gen/rally/wire/v1/wire_pb.js";
import type { HeldInput } from "./inputs.js";
import type { Step } from "./line.js";
import type { Link } from "./link/link.js";
import type { Platform } from "./platform.js";
import { Play } from "./play.js";
import { Meter } from "./quality.js";
import type { Settings } from "./settings.js";
import { Stepper } from "./stepper.js";
import type { Info, Snapshot, State, Stats, Status, Transport } from "./updates.js";
import { utf8 } from "./wire.js";

const refusals: Partial<Record<wire.CloseReason, ErrorCode>> = {
  [wire.CloseReason.BAD_TOKEN]: "badToken",
  [wire.CloseReason.TOKEN_EXPIRED]: "expired",
  [wire.CloseReason.SEAT_GONE]: "seatGone",
  [wire.CloseReason.REPLACED]: "replaced",
  [wire.CloseReason.MATCH_OVER]: "matchOver",
  [wire.CloseReason.WRONG_VERSION]: "wrongVersion",
  [wire.CloseReason.FULL]: "full",
};

/** The client's state machine: it keeps a seat across any number of links. Change it only within `step`. */
export class Session implements DialContext {
  status: Status = { state: "idle", attempt: 0, resumed: false, reason: "" };
  info: Info | undefined;
  /** Those of the last link that was seated. */
  transport: Transport | undefined;
  play: Play | undefined;
  snapshot: Snapshot | undefined;
  held: HeldInput | undefined;
  readonly stats: Stats = {
    resumes: 0,
    resyncs: 0,
    hashMismatches: 0,
    malformedFrames: 0,
    snapshots: 0,
    inputsSent: 0,
    inputsMissed: 0,
    bytesSent: 0,
    bytesReceived: 0,
  };
  readonly emitter: Emitter;
  readonly channel: Channel;
  readonly meter: Meter;
  readonly step: Step;
  readonly claims: Claims;
  readonly endpoints: Endpoints;
  readonly links: Links;

  private round = 0;
  /** A match that went back to a checkpoint may be in an earlier round. It holds until the round is named. */
  private roundMayFall = false;
  private end: wire.End | undefined;

  constructor(
    readonly token: string,
    readonly settings: Settings,
    readonly platform: Platform,
    relays: readonly string[] = [],
  ) {
    this.endpoints = new Endpoints(relays, platform.openWebTransport !== undefined);
    this.emitter = new Emitter(platform);
    this.channel = new Channel(settings, this.stats, this.emitter);
    this.meter = new Meter(settings.quality);
    this.claims = new Claims(platform);
    this.links = new Links(this, {
      claim: () => this.claims.next(this.info !== undefined, this.channel, this.snapshot),
      receive: (link, envelope, now) => this.receive(link, envelope, now),
      searching: (attempt, reason) =>
        this.report(this.info ? "reconnecting" : "connecting", { attempt, reason }),
      fail: (error) => this.fail(error),
    });
    this.step = new Stepper(platform, {
      stalled: (now) => {
        for (const link of [this.links.seated, this.links.claiming]) link?.conn.excuseStall(now);
      },
      advance: (now) => this.advance(now),
      settled: () => this.emitter.flush(),
    }).step;
  }

  get over(): boolean {
    return this.status.state === "failed" || this.status.state === "closed";
  }

  start(now: number): void {
    const error = this.endpoints.readToken(this.token);
    if (error) this.fail(error);
    else this.links.find("", now);
  }

  /** Ends the session for good. Only LEAVE gives the seat up. */
  close(reason: string, now: number, goodbye = wire.CloseReason.UNSPECIFIED): void {
    for (const link of [this.links.seated, this.links.claiming]) {
      link?.line.closeAfter(link.conn.pack({ control: { close: { reason: goodbye } } }, now));
    }
    this.finish("closed", { reason });
  }

  private receive(link: Link, envelope: wire.Envelope, now: number): void {
    if (link.seated) this.receiveSeated(link, envelope, now);
    else {
      link.conn.heard = now;
      const answer = this.claims.receive(link, envelope);
      if (answer) this.seat(link, answer.welcome);
      for (const held of answer?.envelopes ?? []) this.receiveSeated(link, held, now);
    }
    this.endIfTold(link, envelope.control, now);
  }

  private receiveSeated(link: Link, envelope: wire.Envelope, now: number): void {
    const { channel, play } = this;
    const pending = channel.outbox.messages.length;
    if (!play || !link.conn.receive(envelope, now)) return;
    if (this.links.searching) {
      this.links.endSearch();
      this.report("connected", { resumed: true, reason: "the link came back" });
    }
    if (envelope.control) this.applyControl(link, envelope.control, now);
    // With no inputs to ride on, a snapshot's acknowledgement needs a packet of its own.
    const soon = envelope.snapshot !== undefined && (play.asleep || !this.held);
    if (channel.receive(envelope.messages)) link.conn.keep(envelope, channel.position, now, soon);
    if (pending > 0 && channel.outbox.messages.length === 0) this.emitter.emit("drained", undefined);
    play.receive(envelope, this.meter.reading, now);
    this.snapshot = play.snapshot ?? this.snapshot;
    if (this.meter.update(link.conn, now)) this.emitter.emit("quality", this.meter.reading);
  }

  private seat(link: Link, welcome: wire.Welcome): void {
    const [before, info] = [this.info, infoOf(welcome)];
    const movedUp = !this.links.searching && info.epoch === before?.epoch;
    this.end = undefined;
    this.info = info;
    this.transport = link.line.transport;
    this.roundMayFall ||= welcome.resync;
    this.play = new Play(info, welcome.features, link.conn, this, movedUp ? this.play : undefined);
    this.meter.restart();
    this.links.seat(link, info.epoch, welcome.seatHoldMs);
    link.conn.attach(this.channel.outbox);
    if (before && !movedUp) this.stats.resumes++;
    if (!movedUp) this.report("connected", { resumed: before !== undefined });
    this.channel.align(welcome, Number(link.claim.control?.resume?.firstPending ?? 0));
    if (this.channel.outbox.messages.length === 0) this.emitter.emit("drained", undefined);
  }

  private applyControl(link: Link, { start, reset, status, end }: wire.Control, now: number): void {
    for (const round of [start, reset]) {
      if (!round || round.matchId !== this.info?.matchId) continue;
      const isNew = round.round > this.round || (this.roundMayFall && round.round < this.round);
      this.roundMayFall = false;
      if (!isNew) continue;
      this.round = round.round;
      this.play?.inputs.clear();
      this.emitter.emit("round", { number: round.round });
    }
    if (status && status.revision > link.statusRevision) {
      link.statusRevision = status.revision;
      this.play?.setAsleep(status.asleep);
      this.links.follow(link, status, now);
    }
    this.end ??= end;
  }

  private endIfTold(link: Link, control: wire.Control | undefined, now: number): void {
    const refusal = control?.close && refusals[control.close.reason];
    if (this.end && this.channel.position >= Number(this.end.lastMessage)) {
      this.emitter.emit("end", {
        reason: this.end.reason,
        result: utf8(this.channel.result ?? this.end.result),
      });
      this.close(this.end.reason, now);
    } else if (control?.redirect) this.links.redirect(link, control.redirect.to, now);
    else if (refusal) this.fail(new RallyError(refusal, control?.close?.detail));
    else if (control?.close) this.links.lose(link, "the server closed the link", now);
  }

  private advance(now: number): number {
    if (this.over) return Infinity;
    const { links, play } = this;
    if (links.seated && this.meter.badFor(now) >= this.settings.badLinkMs) {
      links.lose(links.seated, "the link stayed bad", now);
    }
    const sendAt = play ? this.transmit(play, now) : Infinity;
    const watchAt = links.seated && play ? this.watch(links.seated, play, now) : Infinity;
    const next = Math.min(sendAt, watchAt, links.advance(now));
    return this.over ? Infinity : next;
  }

  /** Pings a quiet link, and starts a search beside a silent one. It returns when to look again. */
  private watch(link: Link, play: Play, now: number): number {
    const { links } = this;
    const watched = play.running && !this.end && !links.claiming;
    const traffic = watched ? play.traffic(this.channel.outbox.messages.length > 0) : "none";
    if (link.watchdog.ping(traffic, now)) link.send({ ...play.cargo(), ping: true }, now);
    const suspectAt = watched && !links.searching ? link.watchdog.suspectAt(traffic) : Infinity;
    if (now >= suspectAt) links.suspect("the server went silent", now);
    return Math.min(link.watchdog.pingAt(traffic), now < suspectAt ? suspectAt : Infinity);
  }

  private transmit(play: Play, now: number): number {
    const { seated, claiming, searching } = this.links;
    // In a move up, the seat changes links a while before the client hears of it. So inputs take both.
    const moving = searching ? undefined : claiming;
    const held = this.info?.seat !== -1 && (seated || moving) ? this.held : undefined;
    const inputs = held && play.sample(held, this.round, now);
    if (inputs) {
      seated?.send({ ...play.cargo(), inputs }, now);
      moving?.send({ inputs }, now);
    }
    while (seated && seated.conn.deadline() <= now) seated.send(play.cargo(), now);
    return Math.min(seated?.conn.deadline() ?? Infinity, held ? play.deadline(now) : Infinity);
  }

  private fail(error: RallyError): void {
    this.finish("failed", { reason: error.message, error });
  }

  private finish(state: State, details: Partial<Status>): void {
    this.links.stop();
    this.channel.requests.failAll(new RequestError("closed"));
    if (!this.over) this.report(state, details);
  }

  private report(state: State, details: Partial<Status>): void {
    this.status = { state, attempt: 0, resumed: false, reason: "", ...details };
    this.emitter.emit("status", this.status);
  }
}
