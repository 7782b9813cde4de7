import { fromBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import * as wire from "../src/gen/rally/wire/v1/wire_pb.js";
import { Lockstep, type Tick } from "../src/index.js";
import { crc32c } from "../src/snapshot/crc32c.js";
import { setUp, text } from "./fake-match.js";
import { encode } from "./protobuf.js";

// The game's state is the text of all commands so far.
function start() {
  const { network, match, client } = setUp();
  const ticks: Tick[] = [];
  const lockstep = new Lockstep<string>(client, {
    load: ({ save }) => Buffer.from(save).toString(),
    step(state, tick) {
      ticks.push(tick);
      return state + tick.commands.map(({ payload }) => Buffer.from(payload).toString()).join("");
    },
    save: text,
  });
  client.connect();
  const checkpoint = (tick: bigint, save: string) => {
    const players = [{ seat: 1, playerId: "bo", data: '{"skin":1}', connected: true }];
    const whole = encode(wire.LockstepCheckpointSchema, { tick, save: text(save), players });
    [whole.slice(0, 3), whole.slice(3)].forEach((data, index) => {
      match.emit(encode(wire.CheckpointChunkSchema, { index, count: 2, data }), wire.MessageKind.CHECKPOINT);
    });
  };
  const frame = (
    tick: bigint,
    command: string,
    changes: { kind: number; seat: number; data?: string; cause?: number }[] = [],
  ) => {
    const commands = [{ payload: text(command), id: 2n ** 60n + 1n }];
    const whole = encode(wire.FrameSchema, {
      tick,
      commands,
      changes,
      inputDelay: 3,
      openCalls: 2,
      rewound: tick === 3n,
      wantHash: tick === 12n,
    });
    match.emit(whole.slice(0, 3), wire.MessageKind.FRAME_PIECE);
    match.emit(whole.slice(3), wire.MessageKind.FRAME);
  };
  return { network, match, client, lockstep, ticks, checkpoint, frame };
}

test("steps from the checkpoint, reports the hash asked for, and aims commands ahead", () => {
  const { network, match, client, lockstep, checkpoint, frame } = start();
  frame(9n, "before the first checkpoint");
  checkpoint(10n, "a");
  frame(10n, "within the checkpoint");
  frame(11n, "b");
  frame(12n, "c");
  network.run(1000);
  expect([lockstep.state, lockstep.tick]).toEqual(["abc", 12]);
  client.send(text("d"));
  network.run(200);
  const [report, command] = match.commands;
  const reported = fromBinary(wire.HashReportSchema, report?.payload ?? text(""));
  expect(reported).toMatchObject({ tick: 12n, hash: crc32c(text("abc")) });
  expect(command?.tick).toBe(15);
});

test("a later checkpoint replaces the state", () => {
  const { network, lockstep, checkpoint, frame } = start();
  checkpoint(1n, "wrong");
  checkpoint(5n, "right");
  frame(6n, "!");
  network.run(1000);
  expect(lockstep.state).toBe("right!");
});

test("players follow the changes, by seat", () => {
  const { network, ticks, checkpoint, frame } = start();
  checkpoint(1n, "");
  frame(2n, "", [{ kind: 1, seat: 0 }]);
  frame(3n, "", [{ kind: 2, seat: 1 }]);
  frame(4n, "", [{ kind: 4, seat: 0 }]);
  network.run(1000);
  const players = ticks.map((tick) => tick.players.map(({ seat, connected }) => `${seat} ${connected}`));
  expect(players).toEqual([["0 true", "1 true"], ["0 true", "1 false"], ["1 false"]]);
});

test("a tick has the seats' data, the causes of leaves and the ids of commands, and none follows a gap", () => {
  const { network, ticks, checkpoint, frame } = start();
  checkpoint(1n, "");
  frame(2n, "", [{ kind: 1, seat: 0, data: "{}" }]);
  frame(3n, "", [{ kind: 4, seat: 0, cause: 2 }]);
  frame(5n, "");
  network.run(1000);
  expect(ticks).toMatchObject([
    { players: [{ data: "{}" }, { data: '{"skin":1}' }], commands: [{ id: 2n ** 60n + 1n }], rewound: false },
    { changes: [{ kind: "left", cause: "timedOut" }], openCalls: 2, rewound: true },
  ]);
});
