import type { Client } from "./client.js";
import {
  type Frame,
  HashReportSchema,
  type LockstepCheckpoint,
  MessageKind,
} from "./gen/rally/wire/v1/wire_pb.js";
import { Random } from "./random.js";
import { crc32c } from "./snapshot/crc32c.js";
import { encode, uint64, utf8 } from "./wire.js";

const changeKinds = ["joined", "dropped", "returned", "left"] as const;

export interface Player {
  readonly seat: number;
  readonly playerId: string;
  readonly team: number;
  readonly connected: boolean;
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
}

/** All that went into one step on the server, as in game.Tick. */
export interface Tick {
  readonly number: number;
  readonly round: number;
  /** Those who have joined and not left, by seat. */
  readonly players: readonly Player[];
  readonly changes: readonly (Omit<Player, "connected"> & { readonly kind: (typeof changeKinds)[number] })[];
  readonly commands: readonly { readonly seat: number; readonly payload: Uint8Array }[];
  readonly answers: readonly {
    readonly call: number;
    readonly payload: Uint8Array;
    readonly failure: string;
  }[];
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

  private load({ save, gameVersion, maxSeats, players, ...rest }: LockstepCheckpoint): void {
    const [tick, seed, params] = [Number(rest.tick), BigInt(rest.seed), utf8(rest.params)];
    this.current = { tick, seed, state: this.game.load({ tick, save, gameVersion, seed, params, maxSeats }) };
    this.players = new Map(
      players.map(({ seat, playerId, team, connected }) => [seat, { seat, playerId, team, connected }]),
    );
  }

  private step(frame: Frame): void {
    const { current } = this;
    const number = Number(frame.tick);
    if (!current || number <= current.tick) return;
    const changes = frame.changes.flatMap(({ kind, seat, playerId, team }) => {
      const name = changeKinds[kind - 1];
      return name ? [{ kind: name, seat, playerId, team }] : [];
    });
    for (const { kind, ...player } of changes) {
      if (kind === "left") this.players.delete(player.seat);
      else this.players.set(player.seat, { ...player, connected: kind !== "dropped" });
    }
    current.tick = number;
    current.state = this.game.step(current.state, {
      number,
      round: frame.round,
      players: [...this.players.values()].sort((a, b) => a.seat - b.seat),
      changes,
      commands: frame.commands.map(({ seat, payload }) => ({ seat, payload })),
      answers: frame.answers.map(({ call, payload, failure }) => ({ call: Number(call), payload, failure })),
      random: new Random(current.seed, number),
    });
    if (frame.wantHash && this.client.info?.seat !== -1) this.report(number, this.game.save(current.state));
  }

  private report(tick: number, save: Uint8Array): void {
    const { channel, step } = this.client.session;
    const payload = encode(HashReportSchema, { tick: uint64(tick), hash: crc32c(save) });
    if (channel.hasRoom(payload.length)) {
      step(() => channel.outbox.push({ kind: MessageKind.HASH_REPORT, tick: 0, payload }));
    }
  }
}
