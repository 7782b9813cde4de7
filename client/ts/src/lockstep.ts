import type { Client } from "./client.js";
import { encode } from "./codec.js";
import { type Frame, type LockstepCheckpoint, MessageKind } from "./gen/rally/wire/v1/wire_pb.js";
import { HashReportTable } from "./gen/tables.js";
import { Random } from "./random.js";
import { crc32c } from "./snapshot/crc32c.js";
import { uint64, utf8 } from "./wire.js";

const changeKinds = ["joined", "dropped", "returned", "left"] as const;
const leaveCauses = ["quit", "timedOut", "removed"] as const;

export interface Player {
  readonly seat: number;
  readonly playerId: string;
  readonly team: number;
  readonly connected: boolean;
  /** What the backend gave with the seat: a JSON object, or empty. */
  readonly data: string;
}

export interface Change extends Omit<Player, "connected"> {
  readonly kind: (typeof changeKinds)[number];
  /** Why a player left. */
  readonly cause?: (typeof leaveCauses)[number];
}

/** The whole state of a match, sent to a client that is new, far behind or out of sync. */
export interface Checkpoint {
  readonly tick: number;
  /** What the game's Save returned on the server, and the version of the game that made it. */
  readonly save: Uint8Array;
  readonly gameVersion: number;
  readonly seed: bigint;
  /** The JSON that was given to CreateMatch. */
  readonly params: string;
  readonly maxSeats: number;
  readonly labels: Readonly<Record<string, string>>;
  /** The id of the game's latest call to the outside world. */
  readonly lastCall: number;
}

/** All that went into one step on the server, as in game.Tick. */
export interface Tick {
  readonly number: number;
  readonly round: number;
  /** Those who have joined and not left, by seat. */
  readonly players: readonly Player[];
  readonly changes: readonly Change[];
  readonly commands: readonly { readonly seat: number; readonly payload: Uint8Array; readonly id: bigint }[];
  readonly answers: readonly {
    readonly call: number;
    readonly service: string;
    readonly request: Uint8Array;
    readonly payload: Uint8Array;
    readonly failure: string;
  }[];
  /** The calls that await an answer as the step begins. A node of the first release does not say. */
  readonly openCalls: number | undefined;
  /** The reports that are not yet stored. */
  readonly openReports: number;
  /** This is the first step after the match went back to a stored checkpoint. */
  readonly rewound: boolean;
  readonly random: Random;
}

/** A copy of the server's game. `save` must give the very bytes that the server's Save gives. */
export interface LockstepGame<State> {
  load(checkpoint: Checkpoint): State;
  /** Returns the next state, which may be the same object. */
  step(state: State, tick: Tick): State;
  save(state: State): Uint8Array;
}

/** Steps a game from the frames of a lockstep match, and reports its hashes. Make it before `connect`. */
export class Lockstep<State> {
  private current: { state: State; tick: number; seed: bigint } | undefined;
  private players = new Map<number, Player>();

  constructor(
    private readonly client: Client,
    private readonly game: LockstepGame<State>,
  ) {
    if (client.info) throw new Error("a Lockstep must be made before its client connects");
    client.session.emitter.on("checkpoint", (checkpoint) => this.load(checkpoint));
    client.session.emitter.on("frame", (frame) => this.step(frame));
  }

  /** The game after the last frame. It is undefined before the first checkpoint. */
  get state(): State | undefined {
    return this.current?.state;
  }

  /** The tick of `state`. */
  get tick(): number {
    return this.current?.tick ?? 0;
  }

  private load({ save, gameVersion, maxSeats, players, labels, ...rest }: LockstepCheckpoint): void {
    const [tick, seed, params] = [Number(rest.tick), BigInt(rest.seed), utf8(rest.params)];
    const checkpoint = {
      tick,
      save,
      gameVersion,
      seed,
      params,
      maxSeats,
      labels,
      lastCall: Number(rest.lastCall),
    };
    this.current = { tick, seed, state: this.game.load(checkpoint) };
    this.players = new Map(
      players.map(({ seat, playerId, team, connected, data }) => [
        seat,
        { seat, playerId, team, connected, data },
      ]),
    );
  }

  private step(frame: Frame): void {
    const { current } = this;
    const number = Number(frame.tick);
    // A frame that does not follow on comes before a checkpoint, which is on its way or was applied.
    if (!current || number !== current.tick + 1) return;
    const changes = frame.changes.flatMap(({ kind, seat, playerId, team, data, cause }): Change[] => {
      const name = changeKinds[kind - 1];
      return name ? [{ kind: name, seat, playerId, team, data, cause: leaveCauses[cause - 1] }] : [];
    });
    for (const { kind, seat, playerId, team, data } of changes) {
      if (kind === "left") this.players.delete(seat);
      else this.players.set(seat, { seat, playerId, team, data, connected: kind !== "dropped" });
    }
    current.tick = number;
    current.state = this.game.step(current.state, {
      number,
      round: frame.round,
      players: Array.from(this.players.values()).sort((a, b) => a.seat - b.seat),
      changes,
      commands: frame.commands.map(({ seat, payload, id }) => ({ seat, payload, id: BigInt(id) })),
      answers: frame.answers.map(({ call, service, request, payload, failure }) => ({
        call: Number(call),
        service,
        request,
        payload,
        failure,
      })),
      openCalls: frame.openCalls,
      openReports: frame.openReports,
      rewound: frame.rewound,
      random: new Random(current.seed, number),
    });
    if (frame.wantHash && this.client.info?.seat !== -1) this.report(number, this.game.save(current.state));
  }

  private report(tick: number, save: Uint8Array): void {
    const { channel, step } = this.client.session;
    const payload = encode(HashReportTable, { tick: uint64(tick), hash: crc32c(save) });
    if (channel.hasRoom(payload.length)) {
      step(() => channel.outbox.push({ kind: MessageKind.HASH_REPORT, tick: 0, payload }));
    }
  }
}
