import { create } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { Feature, InputReportSchema } from "../src/gen/rally/wire/v1/wire_pb.js";
import { Interpolator, Predictor } from "../src/index.js";
import { Inputs } from "../src/inputs.js";
import { defaultSettings } from "../src/settings.js";
import { setUp, text, viewOf } from "./fake-match.js";

function awake(delayMs = 20) {
  const all = setUp();
  all.network.delayMs = delayMs;
  all.match.features = [Feature.SLEEP];
  void all.client.connect();
  all.client.setInput(Uint8Array.of(1));
  all.network.run(3000);
  all.told.length = 0;
  return all;
}

function asleep(delayMs = 20) {
  const all = awake(delayMs);
  all.match.sleep(true);
  all.network.run(1000);
  all.match.heard.length = 0;
  return all;
}

test("a claim lists what the client can do", () => {
  const features = awake().match.heard[0]?.control?.hello?.features;
  expect(features).toEqual([Feature.SLEEP, Feature.DELTAS, Feature.LONG_RESULT]);
});

test.each([20, 250])(
  "at a delay of %i ms, a sleeping match costs only heartbeats and raises no alarm",
  (delayMs) => {
    const { network, match, client, told } = asleep(delayMs);
    network.run(60_000);
    expect(match.heard.length).toBeLessThanOrEqual(62);
    client.send(text("move"));
    network.run(2000);
    expect(told).toEqual(["event move"]);
    expect(match.heard.filter(({ inputs }) => inputs)).toEqual([]);
    expect(client.asleep).toBe(true);
  },
);

test("a link that died in sleep is noticed soon after a move, and without one after a heartbeat", () => {
  for (const moves of [true, false]) {
    const { network, client, told } = asleep();
    network.blackout = true;
    if (moves) client.send(text("move"));
    network.run(moves ? 400 : 2500);
    expect(told[0]).toBe("reconnecting 1");
  }
});

test("a match that goes quiet is pinged, and its answers keep the link", () => {
  const { network, match, told } = awake();
  match.asleep = true;
  network.run(5000);
  expect(told).toEqual([]);
});

test("a later revision of a tick is applied, and acknowledged by name", () => {
  const { network, match, client } = asleep();
  const tick = BigInt(client.snapshot?.tick ?? 0);
  for (const revision of [2, 1]) {
    const body = Uint8Array.of(5, 2, revision);
    match.send({ snapshot: { epoch: 1n, tick, baseTick: tick, revision, partial: true, body } });
  }
  network.run(100);
  expect(client.snapshot?.entities.get(5)).toEqual(Uint8Array.of(2));
  expect(match.heard.at(-1)).toMatchObject({ snapshotAck: tick, snapshotAckRevision: 2 });
});

test("the picture comes to rest on the last snapshot, and moves on smoothly after waking", () => {
  const { network, match, client } = awake();
  // The fake match's sum rises by one for each tick that has an input.
  const sum = (snapshot: Parameters<typeof viewOf>[0]) => viewOf(snapshot).sum;
  const others = new Interpolator(client, { decode: sum, blend: (a, b, share) => a + (b - a) * share });
  const own = new Predictor(client, { restore: sum, step: (state) => state + 1 });
  const film = () =>
    Array.from({ length: 100 }, () => {
      network.run(10);
      return others.sample() ?? 0;
    });
  match.sleep(true);
  const last = match.sum;
  const frames = film();
  expect([Math.max(...frames), frames.at(-1), own.predict()]).toEqual([last, last, last]);
  expect(own.tick).toBe(client.snapshot?.tick);

  network.run(60_000);
  match.sum = last;
  match.sleep(false);
  frames.push(...film());
  const moves = frames.slice(1).map((frame, i) => frame - (frames[i] ?? 0));
  expect(Math.min(...moves)).toBeGreaterThanOrEqual(0);
  expect(Math.max(...moves)).toBeLessThan(1);
  expect(frames.at(-1)).toBeGreaterThan(last + 40);

  const { missed } = match;
  network.run(1000);
  expect(match.missed).toBe(missed);
  const predicted = own.predict() ?? 0;
  expect(own.tick).toBeGreaterThan(match.tick);
  expect(predicted - match.sum).toBe(own.tick - match.tick);
});

test("an input that has not changed is sent once a packet, to a node that takes that", () => {
  const inputs = new Inputs(10, defaultSettings());
  inputs.steer(create(InputReportSchema, { tick: 5n }), 0, 0, 0);
  for (const [i, byte] of [1, 1, 2, 2].entries())
    inputs.sample({ data: Uint8Array.of(byte), saw: 0 }, 10 * i);
  expect(inputs.cargo(1, 0, 1, true)).toMatchObject({
    data: [Uint8Array.of(2), Uint8Array.of(1)],
    same: 0b1010,
  });
  expect(inputs.cargo(1, 0, 1, false)?.data).toHaveLength(4);
});
