import type { Emitter } from "./emitter.js";
import { type Envelope, Feature, type Snapshot as WireSnapshot } from "./gen/rally/wire/v1/wire_pb.js";
import { type HeldInput, Inputs } from "./inputs.js";
import type { Cargo, Conn } from "./link/conn.js";
import type { Traffic } from "./link/watchdog.js";
import type { Settings } from "./settings.js";
import { Assembler } from "./snapshot/assembler.js";
import { Decoder } from "./snapshot/decoder.js";
import { Timeline } from "./timeline.js";
import type { Info, Quality, Snapshot, Stats } from "./updates.js";
import { uint64 } from "./wire.js";

/** A match that ticks less often than this many times a second may be silent between its ticks. */
const steadyTickRate = 10;
/** An input's next copy rides with the next tick's input, unless that is further off than this. */
const copySpacingMs = 34;
/** The share of inputs that loss may make late. */
const missTarget = 0.002;

/** The unreliable traffic of one link: snapshots down and inputs up. Each link starts afresh, but for its clocks after a move up. */
export class Play {
  inputs: Inputs;
  readonly timeline: Timeline;
  snapshot: Snapshot | undefined;
  /** The match has been seen to tick, so silence is unexpected. */
  running = false;
  /** The match sends nothing until something happens, and has no use for inputs. */
  asleep = false;
  private readonly assembler = new Assembler();
  private readonly decoder: Decoder;
  private wantFull = false;
  private reportSeq = 0;
  private missed = 0;
  private readonly periodMs: number;
  /** The copies of the newest inputs that are to leave before the next tick's, and when the next does. */
  private copiesLeft = 0;
  private copyAt = 0;

  constructor(
    private readonly info: Info,
    private readonly features: readonly Feature[],
    private readonly conn: Conn,
    private readonly session: {
      readonly settings: Settings;
      readonly stats: Stats;
      readonly emitter: Emitter;
    },
    before?: Play,
  ) {
    this.periodMs = 1000 / info.tickRate;
    this.inputs = before?.inputs ?? new Inputs(this.periodMs, session.settings);
    this.timeline = before?.timeline ?? new Timeline(this.periodMs, session.settings);
    this.snapshot = before?.snapshot;
    this.decoder = new Decoder(features.includes(Feature.DELTAS) ? "delta" : "whole");
  }

  setAsleep(asleep: boolean): void {
    // The server drops the inputs that are on their way, and clocks drift apart in a long sleep.
    if (asleep && !this.asleep) this.inputs = new Inputs(this.periodMs, this.session.settings);
    this.asleep = asleep;
    this.running ||= asleep;
  }

  /** What the server sends unasked. `waiting` tells that commands have yet to commit. */
  traffic(waiting: boolean): Traffic {
    if (this.asleep) return waiting ? "sparse" : "none";
    return this.info.tickRate < steadyTickRate ? "sparse" : "steady";
  }

  receive({ seq, report, snapshot }: Envelope, quality: Quality, now: number): void {
    if (report && Number(seq) > this.reportSeq) {
      this.reportSeq = Number(seq);
      this.running = true;
      const missed = Math.max(Number(report.missedInputs) - this.missed, 0);
      this.missed = Number(report.missedInputs);
      this.session.stats.inputsMissed += missed;
      if (missed > 0 && report.earlyUs >= 0) this.inputs.missedUnseen();
      // In sleep a report may come long after its tick.
      const repairMs = this.spareCopies() * Math.min(this.periodMs, copySpacingMs);
      if (!this.asleep) this.inputs.steer(report, this.conn.rtt.smoothed, repairMs, now);
    }
    if (snapshot && Number(snapshot.epoch) === this.info.epoch) this.apply(snapshot, quality, now);
    if (this.asleep) this.timeline.rest();
  }

  /** What every packet says about snapshots. */
  cargo(): Cargo {
    const { tick, revision } = this.decoder;
    return { snapshotAck: uint64(tick), snapshotAckRevision: revision, wantFullSnapshot: this.wantFull };
  }

  /** The inputs to send now, if a tick has come due, or a copy has. */
  sample(held: HeldInput, round: number, now: number): Cargo["inputs"] {
    const fresh = this.inputs.sample(held, now);
    this.session.stats.inputsSent += fresh;
    if (fresh > 0) this.copiesLeft = this.periodMs > copySpacingMs ? this.spareCopies() : 0;
    else if (this.copiesLeft > 0 && now >= this.copyAt) this.copiesLeft--;
    else return undefined;
    this.copyAt = now + copySpacingMs;
    return this.inputs.cargo(round, this.conn.loss.rate, fresh, this.features.includes(Feature.DELTAS));
  }

  /** When `sample` next has something. */
  deadline(now: number): number {
    return Math.min(this.inputs.deadline(now), this.copiesLeft > 0 ? this.copyAt : Infinity);
  }

  /** How many further copies of an input must be in time, for a lost one to be made good. */
  private spareCopies(): number {
    return this.conn.loss.copies(missTarget) - 1;
  }

  private apply(piece: WireSnapshot, quality: Quality, now: number): void {
    const body = this.assembler.add(piece);
    if (!body) return;
    const [tick, base] = [Number(piece.tick), Number(piece.baseTick)];
    const { revision, hash, partial } = piece;
    const outcome = this.decoder.apply({ tick, revision, base, hash, partial }, body);
    if (outcome === "stale") return;
    if (outcome === "hashMismatch") this.session.stats.hashMismatches++;
    if (outcome !== "applied") {
      this.wantFull = true;
      return;
    }
    if (base === 0) this.wantFull = false;
    this.session.stats.snapshots++;
    this.snapshot = { epoch: this.info.epoch, tick, entities: this.decoder.entities };
    this.timeline.add(this.snapshot, quality.level, now, this.asleep);
    this.session.emitter.emit("snapshot", this.snapshot);
  }
}
