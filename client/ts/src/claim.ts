import { protoInt64 } from "@bufbuild/protobuf";
import type { Channel } from "./channel.js";
import { RallyError } from "./errors.js";
import { type Control, type Envelope, Feature, type Welcome } from "./gen/rally/wire/v1/wire_pb.js";
import type { Cargo } from "./link/conn.js";
import type { Link } from "./link/link.js";
import type { Platform } from "./platform.js";
import type { Info, Snapshot } from "./updates.js";
import { Malformed, uint64, version } from "./wire.js";

const maxEarly = 8;

/** The part of a client that reads typed state. */
export interface SchemaReader {
  /** That of the schema which it has, or 0. */
  readonly hash: number;
  /** Takes a new schema, before anything that depends on it. It throws a RallyError if it cannot. */
  learn(encoded: Uint8Array): void;
}

/** How a session asks for its seat: with hello until it has been welcomed, and with resume after. */
export class Claims {
  private readonly session: bigint;
  private generation = 0;
  private readonly features = [Feature.SLEEP, Feature.DELTAS, Feature.LONG_RESULT];
  /** Without one, the schema is not asked for. */
  schema: SchemaReader | undefined;

  constructor(platform: Platform) {
    if (platform.openWebTransport) this.features.push(Feature.DIRECTIONS);
    const word = () => Math.floor(platform.random() * 2 ** 32);
    this.session = protoInt64.uDec(word() | 1, word());
  }

  /** The claim for a new link, which outranks all before it. */
  next(welcomed: boolean, channel: Channel, last: Snapshot | undefined): Cargo {
    const hello = {
      version,
      session: this.session,
      generation: uint64(++this.generation),
      features: this.schema ? [...this.features, Feature.SCHEMA] : this.features,
      schemaHash: this.schema?.hash ?? 0,
    };
    if (!welcomed) return { control: { hello } };
    const { position, messages } = channel.outbox;
    const resume = {
      ...hello,
      position: uint64(channel.position),
      snapshotEpoch: uint64(last?.epoch ?? 0),
      snapshotTick: uint64(last?.tick ?? 0),
      firstPending: uint64(position + 1),
      pendingCount: messages.length,
    };
    return { control: { resume } };
  }

  /**
   * Takes an envelope of the link that is claiming. Once that has both the answer and the schema that it
   * names, it returns the answer, and the envelopes that have come so far.
   */
  receive(link: Link, envelope: Envelope): { welcome: Welcome; envelopes: Envelope[] } | undefined {
    link.schema.add(envelope);
    if (this.answerIn(envelope.control)) link.answer = envelope;
    else if (!envelope.control?.schema && link.early.length < maxEarly) link.early.push(envelope);
    const welcome = this.answerIn(link.answer?.control);
    if (!welcome || !link.answer) return undefined;
    if (this.schema && welcome.schemaHash === 0)
      throw new RallyError("noSchema", `${welcome.game} declares no types`);
    if (this.schema && welcome.schemaHash !== this.schema.hash) {
      const encoded = link.schema.join(welcome);
      if (!encoded) return undefined;
      this.schema.learn(encoded);
    }
    const envelopes = [...link.schema.envelopes, ...link.early.splice(0), link.answer].sort(
      (a, b) => Number(a.seq) - Number(b.seq),
    );
    return { welcome, envelopes };
  }

  /** The answer to the latest claim, if the control holds it. */
  private answerIn(control: Control | undefined): Welcome | undefined {
    const answer = control?.welcome ?? control?.resumed;
    if (answer?.session !== this.session || Number(answer.generation) !== this.generation) return undefined;
    if (answer.tickRate < 1 || answer.tickRate > 1000) throw new Malformed("an impossible tick rate");
    return answer;
  }
}

export function infoOf(welcome: Welcome): Info {
  const { matchId, game, gameVersion, playerId, team, tickRate, lockstep, node } = welcome;
  const [seat, epoch] = [welcome.spectator ? -1 : welcome.seat, Number(welcome.epoch)];
  return { matchId, game, gameVersion, playerId, seat, team, tickRate, lockstep, node, epoch };
}
