import type { Emitter } from "./emitter.js";
import type { Envelope, Snapshot as WireSnapshot } from "./gen/rally/wire/v1/wire_pb.js";
import { type HeldInput, Inputs } from "./inputs.js";
import type { Cargo } from "./link/conn.js";
import type { Settings } from "./settings.js";
import { Assembler } from "./snapshot/assembler.js";
import { Decoder } from "./snapshot/decoder.js";
import { Timeline } from "./timeline.js";
import type { Info, Quality, Snapshot, Stats } from "./updates.js";
import { uint64 } from "./wire.js";

/** The unreliable traffic of one link: snapshots down and inputs up. Each link starts afresh. */
export class Play {
  readonly inputs: Inputs;
  readonly timeline: Timeline;
  snapshot: Snapshot | undefined;
  /** The match has been seen to tick, so silence is unexpected. */
  running = false;
  private readonly assembler = new Assembler();
  private readonly decoder = new Decoder();
  private wantFull = false;
  private reportSeq = 0;
  private missed = 0;

  constructor(
    private readonly info: Info,
    settings: Settings,
    private readonly stats: Stats,
    private readonly emitter: Emitter,
  ) {
    this.inputs = new Inputs(1000 / info.tickRate, settings);
    this.timeline = new Timeline(1000 / info.tickRate, settings);
  }

  receive({ seq, report, snapshot }: Envelope, rttMs: number, quality: Quality, now: number): void {
    if (report && Number(seq) > this.reportSeq) {
      this.reportSeq = Number(seq);
      this.running = true;
      this.inputs.steer(report, rttMs, quality.loss, now);
      this.stats.inputsMissed += Math.max(Number(report.missedInputs) - this.missed, 0);
      this.missed = Number(report.missedInputs);
    }
    if (snapshot && Number(snapshot.epoch) === this.info.epoch) this.apply(snapshot, quality, now);
  }

  /** What every packet says about snapshots. */
  cargo(): Cargo {
    return { snapshotAck: uint64(this.decoder.tick), wantFullSnapshot: this.wantFull };
  }

  /** The inputs to send now, if a tick has come due. */
  sample(held: HeldInput, round: number, loss: number, now: number): Cargo["inputs"] {
    const fresh = this.inputs.sample(held, now);
    this.stats.inputsSent += fresh;
    return fresh > 0 ? this.inputs.cargo(round, loss, fresh) : undefined;
  }

  private apply(piece: WireSnapshot, quality: Quality, now: number): void {
    const body = this.assembler.add(piece);
    if (!body) return;
    const [tick, base] = [Number(piece.tick), Number(piece.baseTick)];
    const outcome = this.decoder.apply({ tick, base, hash: piece.hash, partial: piece.partial }, body);
    if (outcome === "stale") return;
    if (outcome === "hashMismatch") this.stats.hashMismatches++;
    if (outcome !== "applied") {
      this.wantFull = true;
      return;
    }
    if (base === 0) this.wantFull = false;
    this.stats.snapshots++;
    this.snapshot = { epoch: this.info.epoch, tick, entities: this.decoder.entities };
    this.timeline.add(this.snapshot, quality.level, now);
    this.emitter.emit("snapshot", this.snapshot);
  }
}
