import { create, fromBinary, type MessageInitShape } from "@bufbuild/protobuf";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { describe, expect, test } from "vitest";
import { Endpoints } from "../src/find/endpoints.js";
import { OpenReplySchema, OpenStatus } from "../src/gen/rally/wire/v1/handshake_pb.js";
import * as wire from "../src/gen/rally/wire/v1/wire_pb.js";
import { Client, defaultSettings } from "../src/index.js";
import { Inputs } from "../src/inputs.js";
import { Conn } from "../src/link/conn.js";
import { Inbox } from "../src/link/inbox.js";
import { Outbox } from "../src/link/outbox.js";
import { Received } from "../src/link/received.js";
import { Assembler } from "../src/snapshot/assembler.js";
import { Decoder } from "../src/snapshot/decoder.js";
import { Timeline } from "../src/timeline.js";
import { concat, Malformed } from "../src/wire.js";
import { playing, tokenFor } from "./fake-match.js";
import { FakeNetwork } from "./fake-network.js";
import { encode } from "./protobuf.js";

const bytes = (size: number) => new Uint8Array(size);

function accept(fields: MessageInitShape<typeof wire.MessageSchema>, inbox = new Inbox()) {
  return inbox.accept([create(wire.MessageSchema, { number: 1n, ...fields })]);
}

describe("what a client sends", () => {
  /** The packets of a backlog, on a link where nothing times out. */
  function drain(count: number, size: number) {
    const [conn, outbox] = [
      new Conn({ ...defaultSettings(), minRtoMs: 1e9, maxRtoMs: 1e9 }, 0),
      new Outbox(),
    ];
    conn.attach(outbox);
    for (let i = 0; i < count; i++) outbox.push({ kind: 0, tick: 0, payload: bytes(size) });
    return Array.from({ length: 400 }, (_, i) => conn.pack({}, i * 10));
  }

  test.each([
    [1, 512],
    [1000, 262],
  ])("keeps to the window: of %i bytes each, %i commands", (size, sent) => {
    const messages = drain(600, size).flatMap((packet) => fromBinary(wire.EnvelopeSchema, packet).messages);
    expect(messages.length).toBe(sent);
  });

  test("an envelope is at most 1,120 bytes", () => {
    for (const size of [1, 100, 555, 1000]) {
      expect(Math.max(...drain(100, size).map(({ length }) => length))).toBeLessThanOrEqual(1120);
    }
  });

  test.each([
    [0, 8192],
    [4096, 1024],
  ])("the backlog of %i-byte commands is at most %i", (size, count) => {
    const { network, match, client } = playing();
    network.listeners.clear();
    match.link?.socket.close();
    network.run(100);
    for (let i = 0; i < count; i++) client.send(bytes(size));
    expect(() => client.send(bytes(size))).toThrow(/too many/);
  });

  test("an ack waits at most 20 ms, or 16 packets", () => {
    const conn = new Conn(defaultSettings(), 0);
    const deadlines = Array.from({ length: 16 }, (_, i) => {
      conn.keep(create(wire.EnvelopeSchema, { seq: BigInt(i + 1), ping: true }), 0, 0);
      return conn.deadline();
    });
    expect(deadlines.slice(-2)).toEqual([20, 0]);
  });

  test("the fate of 1,024 packets is awaited", () => {
    const sampled = (ack: bigint) => {
      const conn = new Conn(defaultSettings(), 0);
      for (let i = 0; i < 1025; i++) conn.pack({}, 0);
      conn.receive(create(wire.EnvelopeSchema, { seq: 1n, ack }), 0);
      return conn.counts.acked;
    };
    expect([sampled(1n), sampled(2n)]).toEqual([0, 1]);
  });

  test("the lead of inputs is at most 9 ticks", () => {
    const inputs = new Inputs(10, { ...defaultSettings(), inputMarginMs: 1000 });
    let lead = 0;
    inputs.steer(create(wire.InputReportSchema), 0, 0, 0);
    // The link has no delay, and tick n runs at n × 10 ms.
    for (let now = 0; now < 60_000; now++) {
      if (inputs.sample({ data: bytes(1), saw: 0 }, now) === 0) continue;
      const newestInput = inputs.cargo(1, 0, 1, false)?.tick ?? 0n;
      lead = Number(newestInput) * 10 - now;
      inputs.steer(create(wire.InputReportSchema, { newestInput, earlyUs: lead * 1000 }), 0, 0, now);
    }
    expect(Math.round(lead / 10)).toBe(9);
  });
});

describe("what a client takes", () => {
  test.each([
    [1170, 0],
    [1171, 1],
  ])("a frame of %i bytes counts as %i malformed", (size, malformed) => {
    const { network, match, client } = playing();
    const envelope = match.link?.conn.pack({}, network.time) ?? bytes(0);
    // An unknown field, behind a tag and a length of two bytes each.
    const padding = new BinaryWriter()
      .tag(99, WireType.LengthDelimited)
      .bytes(bytes(size - envelope.length - 4));
    match.link?.socket.send(concat([envelope, padding.finish()]));
    network.run(100);
    expect(client.stats.malformedFrames).toBe(malformed);
  });

  test("a packet may come 256 after its turn", () => {
    const received = new Received();
    received.add(1000);
    expect([received.isNew(1000 - 256), received.isNew(1000 - 257)]).toEqual([true, false]);
  });

  test("a fragment is at most 1,000 bytes, and a message 67 of them", () => {
    expect(accept({ fragments: 67, payload: bytes(1000) })).toBe(true);
    expect(() => accept({ fragments: 68, payload: bytes(1000) })).toThrow(Malformed);
    expect(() => accept({ payload: bytes(1001) })).toThrow(Malformed);
  });

  test("early messages are held until they pass 256 KiB", () => {
    const inbox = new Inbox();
    let number = 2n;
    while (accept({ number, payload: bytes(1000) }, inbox)) number++;
    expect(number - 2n).toBe(263n);
  });

  test("a snapshot has at most 525 fragments", () => {
    const add = (fragments: number) =>
      new Assembler().add(create(wire.SnapshotSchema, { fragments, body: bytes(1000) }));
    expect(add(525)).toBeUndefined();
    expect(() => add(526)).toThrow(Malformed);
  });

  test("a view is at most 1 MiB", () => {
    const apply = (size: number) => {
      const record = new BinaryWriter().uint32(1).uint32(size + 1);
      return new Decoder().apply(
        { tick: 1, base: 0, hash: 0, partial: true },
        record.raw(bytes(size)).finish(),
      );
    };
    expect(apply(2 ** 20 - 8)).toBe("applied");
    expect(() => apply(2 ** 20 - 7)).toThrow(Malformed);
  });

  test.each([
    [256, []],
    [257, ["resync"]],
  ])("a frame that follows %i pieces tells the app %j", (count, expected) => {
    const { network, match, told } = playing();
    for (let i = 0; i < count; i++) match.emit(bytes(0), wire.MessageKind.FRAME_PIECE);
    match.emit(bytes(0), wire.MessageKind.FRAME);
    network.run(1000);
    expect(told).toEqual(expected);
  });
});

describe("the interpolation buffer", () => {
  /** The tick on screen, after 3,000 snapshots 10 ms apart of which every other one came late. */
  function shown(lateMs: number, now: number) {
    const timeline = new Timeline(10, defaultSettings());
    for (let tick = 1; tick <= 3000; tick++) {
      timeline.add({ epoch: 1, tick, entities: new Map() }, "good", tick * 10 + (tick % 2) * lateMs);
    }
    return timeline.at(now, "good")?.to.tick ?? 0;
  }

  test("holds 64 snapshots", () => {
    expect(shown(0, 0)).toBe(3000 - 63);
  });

  test("grows by at most 250 ms for late snapshots", () => {
    expect(shown(0, 30_000) - shown(1000, 30_000)).toBe(25);
  });
});

describe("looking for a match", () => {
  test("16 endpoints are remembered", () => {
    const endpoints = new Endpoints();
    for (let i = 0; i < 40; i++) endpoints.prefer({ websocket: { url: `ws://${i}` } });
    expect(new Set(Array.from({ length: 100 }, (_, i) => endpoints.pick(i + 1))).size).toBe(16);
  });

  test("an attempt follows two redirects", () => {
    const network = new FakeNetwork();
    const reached: number[] = [];
    for (let i = 0; i < 9; i++) {
      network.listeners.set(`ws://${i}`, (socket) => {
        reached.push(i);
        const redirect = { ws: `ws://${i + 1}` };
        socket.onMessage = () =>
          socket.send(encode(OpenReplySchema, { status: OpenStatus.REDIRECT, redirect }));
      });
    }
    const client = new Client(tokenFor("ws://0"), { platform: network, settings: { maxAttempts: 1 } });
    client.connect().catch(() => {});
    network.run(5000);
    expect(reached).toEqual([0, 1, 2]);
  });

  test("a join is given up after 10 s", () => {
    const network = new FakeNetwork();
    const client = new Client(tokenFor("ws://nowhere"), { platform: network });
    client.connect().catch(() => {});
    network.run(9900);
    expect(client.status.state).toBe("connecting");
    network.run(1100);
    expect(client.status.state).toBe("failed");
  });
});
