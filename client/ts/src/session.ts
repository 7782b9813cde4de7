import { fromBinary } from "@bufbuild/protobuf";
import { Channel } from "./channel.js";
import { Claims, infoOf } from "./claim.js";
import { Dialer, type DialListener } from "./dialer.js";
import { Emitter } from "./emitter.js";
import { Endpoints } from "./endpoints.js";
import { type ErrorCode, RallyError, RequestError } from "./errors.js";
import * as wire from "./gen/rally/wire/v1/wire_pb.js";
import type { HeldInput } from "./inputs.js";
import type { Line, Step, Surroundings } from "./line.js";
import { Link } from "./link/link.js";
import type { Platform } from "./platform.js";
import { Play } from "./play.js";
import { Meter } from "./quality.js";
import type { Settings } from "./settings.js";
import { Stepper } from "./stepper.js";
import type { Info, Snapshot, State, Stats, Status } from "./updates.js";
import { Malformed, maxFrame, utf8 } from "./wire.js";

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
export class Session implements Surroundings {
  status: Status = { state: "idle", attempt: 0, resumed: false, reason: "" };
  info: Info | undefined;
  /** That of the last link that was seated. */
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

  private readonly endpoints: Endpoints;
  /** Set while connecting or reconnecting. A seated link that has gone silent stays open beside it. */
  private dialer: Dialer | undefined;
  private link: Link | undefined;
  private seatHoldMs = 0;
  private round = 0;
  /** A match that went back to a checkpoint may be in an earlier round. It holds until the round is named. */
  private roundMayFall = false;
  private end: wire.End | undefined;

  constructor(
    private readonly token: string,
    private readonly settings: Settings,
    readonly platform: Platform,
    relays: readonly string[] = [],
  ) {
    this.endpoints = new Endpoints(relays);
    this.emitter = new Emitter(platform);
    this.channel = new Channel(settings, this.stats, this.emitter);
    this.meter = new Meter(settings.quality);
    this.claims = new Claims(() => platform.random());
    this.step = new Stepper(platform, {
      stalled: (now) => this.link?.conn.excuseStall(now),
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
    else this.search("", now);
  }

  /** Ends the session for good. Only LEAVE gives the seat up. */
  close(reason: string, now: number, goodbye = wire.CloseReason.UNSPECIFIED): void {
    this.link?.send({ control: { close: { reason: goodbye } } }, now);
    this.finish("closed", { reason });
  }

  /** Gives up the link, and looks for another. */
  lose(reason: string, now: number): void {
    const wasClaiming = this.link && !this.link.seated;
    this.dropLink();
    if (wasClaiming) this.dialer?.retry(now);
    else this.search(reason, now);
  }

  private search(reason: string, now: number): void {
    if (this.dialer || this.over) return;
    const { connectTimeoutMs, resumeTimeoutMs } = this.settings;
    const patience = this.info ? resumeTimeoutMs || this.seatHoldMs || connectTimeoutMs : connectTimeoutMs;
    const listener: DialListener = {
      attempt: (attempt) => this.report(this.info ? "reconnecting" : "connecting", { attempt, reason }),
      accepted: (line, roundTripMs, now) => this.claimOn(line, roundTripMs, now),
      failed: (error) => this.fail(error),
    };
    const resuming = this.info !== undefined;
    this.dialer = new Dialer(
      this.token,
      this.endpoints,
      this.settings,
      this,
      listener,
      now + patience,
      resuming,
    );
  }

  private claimOn(line: Line, roundTripMs: number, now: number): void {
    this.dropLink();
    const claim = this.claims.next(this.info !== undefined, this.channel, this.snapshot);
    const link = new Link(line, claim, roundTripMs, this.settings, now);
    this.link = link;
    line.listener = {
      close: (now) => this.lose("the link closed", now),
      message: (data, now) => {
        try {
          if (data.length > maxFrame) throw new Malformed("an oversized frame");
          this.receive(link, fromBinary(wire.EnvelopeSchema, data), now);
        } catch (error) {
          if (error instanceof RallyError) return this.fail(error);
          this.stats.malformedFrames++;
          this.lose("the server sent a malformed frame", now);
        }
      },
    };
  }

  private receive(link: Link, envelope: wire.Envelope, now: number): void {
    if (link.seated) this.receiveSeated(link, envelope, now);
    else {
      link.conn.heard = now;
      const answer = this.claims.receive(link, envelope);
      if (answer) this.seat(link, answer.welcome);
      for (const held of answer?.envelopes ?? []) this.receiveSeated(link, held, now);
    }
    this.endIfTold(envelope.control, now);
  }

  private receiveSeated(link: Link, envelope: wire.Envelope, now: number): void {
    const { channel, play } = this;
    const pending = channel.outbox.messages.length;
    if (!play || !link.conn.receive(envelope, now)) return;
    if (this.dialer) this.connected(true, "the link came back");
    if (envelope.control) this.applyControl(link, envelope.control);
    // With no inputs to ride on, a snapshot's acknowledgement needs a packet of its own.
    const soon = envelope.snapshot !== undefined && (play.asleep || !this.held);
    if (channel.receive(envelope.messages)) link.conn.keep(envelope, channel.position, now, soon);
    if (pending > 0 && channel.outbox.messages.length === 0) this.emitter.emit("drained", undefined);
    play.receive(envelope, link.conn.rtt.smoothed, this.meter.reading, now);
    this.snapshot = play.snapshot ?? this.snapshot;
    if (this.meter.update(link.conn, now)) this.emitter.emit("quality", this.meter.reading);
  }

  private seat(link: Link, welcome: wire.Welcome): void {
    const resumed = this.info !== undefined;
    this.end = undefined;
    this.info = infoOf(welcome);
    this.roundMayFall ||= welcome.resync;
    this.seatHoldMs = welcome.seatHoldMs;
    this.play = new Play(this.info, welcome.features, this.settings, this.stats, this.emitter);
    this.endpoints.prefer(link.line.url);
    this.meter.restart();
    link.seated = true;
    link.conn.attach(this.channel.outbox);
    if (resumed) this.stats.resumes++;
    this.connected(resumed, "");
    this.channel.align(welcome, resumed);
    if (this.channel.outbox.messages.length === 0) this.emitter.emit("drained", undefined);
  }

  private applyControl(link: Link, { start, reset, status, end }: wire.Control): void {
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
      this.endpoints.prefer(status.standby?.ws ?? link.line.url);
    }
    this.end ??= end;
  }

  private endIfTold(control: wire.Control | undefined, now: number): void {
    const refusal = control?.close && refusals[control.close.reason];
    if (this.end && this.channel.position >= Number(this.end.lastMessage)) {
      this.emitter.emit("end", {
        reason: this.end.reason,
        result: utf8(this.channel.result ?? this.end.result),
      });
      this.close(this.end.reason, now);
    } else if (control?.redirect) {
      this.endpoints.prefer(control.redirect.to?.ws);
      this.lose("the match is moving", now);
    } else if (refusal) this.fail(new RallyError(refusal, control?.close?.detail));
    else if (control?.close) this.lose("the server closed the link", now);
  }

  private advance(now: number): number {
    if (this.link && now >= this.link.expiry()) this.lose("the link timed out", now);
    if (this.link?.seated && this.meter.badFor(now) >= this.settings.badLinkMs)
      this.lose("the link stayed bad", now);
    const { link, play } = this;
    let next = link?.expiry() ?? Infinity;
    if (link?.seated && play) {
      const watched = play.running && !this.end;
      const traffic = watched ? play.traffic(this.channel.outbox.messages.length > 0) : "none";
      if (link.watchdog.ping(traffic, now)) link.send({ ...play.cargo(), ping: true }, now);
      next = Math.min(next, this.transmit(link, play, now), link.watchdog.pingAt(traffic));
      const suspectAt = watched && !this.dialer ? link.watchdog.suspectAt(traffic) : Infinity;
      if (now >= suspectAt) this.search("the server went silent", now);
      else next = Math.min(next, suspectAt);
    } else if (link) next = Math.min(next, link.repeatClaim(now));
    next = Math.min(next, this.dialer?.advance(now) ?? Infinity);
    return this.over ? Infinity : next;
  }

  private transmit(link: Link, play: Play, now: number): number {
    const held = this.info?.seat === -1 ? undefined : this.held;
    const inputs = held && play.sample(held, this.round, this.meter.reading.loss, now);
    if (inputs) link.send({ ...play.cargo(), inputs }, now);
    while (link.conn.deadline() <= now) link.send(play.cargo(), now);
    return Math.min(link.conn.deadline(), held ? play.inputs.deadline(now) : Infinity);
  }

  private connected(resumed: boolean, reason: string): void {
    this.stopDialing();
    this.report("connected", { resumed, reason });
  }

  private fail(error: RallyError): void {
    this.finish("failed", { reason: error.message, error });
  }

  private finish(state: State, details: Partial<Status>): void {
    this.dropLink();
    this.stopDialing();
    this.channel.requests.failAll(new RequestError("closed"));
    if (!this.over) this.report(state, details);
  }

  private dropLink(): void {
    this.link?.line.close();
    this.link = undefined;
  }

  private stopDialing(): void {
    this.dialer?.stop();
    this.dialer = undefined;
  }

  private report(state: State, details: Partial<Status>): void {
    this.status = { state, attempt: 0, resumed: false, reason: "", ...details };
    this.emitter.emit("status", this.status);
  }
}
