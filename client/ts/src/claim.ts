import { protoInt64 } from "@bufbuild/protobuf";
import type { Channel } from "./channel.js";
import type { Control, Welcome } from "./gen/rally/wire/v1/wire_pb.js";
import type { Cargo } from "./link/conn.js";
import type { Info, Snapshot } from "./updates.js";
import { Malformed, uint64, version } from "./wire.js";

/** How a session asks for its seat: with hello until it has been welcomed, and with resume after. */
export class Claims {
  private readonly session: bigint;
  private generation = 0;

  constructor(random: () => number) {
    const word = () => Math.floor(random() * 2 ** 32);
    this.session = protoInt64.uDec(word() | 1, word());
  }

  /** The claim for a new link, which outranks all before it. */
  next(welcomed: boolean, channel: Channel, last: Snapshot | undefined): Cargo {
    const hello = { version, session: this.session, generation: uint64(++this.generation) };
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

  /** The answer to the latest claim, if the control holds it. */
  answerIn(control: Control | undefined): Welcome | undefined {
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
