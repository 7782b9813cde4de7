import { create, fromBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { EnvelopeSchema, MessageSchema, SnapshotSchema } from "../src/gen/rally/wire/v1/wire_pb.js";
import { defaultSettings } from "../src/index.js";
import { Conn } from "../src/link/conn.js";
import { Inbox } from "../src/link/inbox.js";
import { Outbox } from "../src/link/outbox.js";
import { Received } from "../src/link/received.js";
import { Assembler } from "../src/snapshot/assembler.js";

function deliver(inbox: Inbox, ...numbers: number[]) {
  const delivered = [];
  for (const n of numbers) {
    inbox.accept([create(MessageSchema, { number: BigInt(n), payload: Uint8Array.of(n) })]);
    for (let message = inbox.pop(); message; message = inbox.pop()) delivered.push(message.payload[0]);
  }
  return delivered;
}

function sender() {
  const [conn, outbox] = [new Conn(defaultSettings(), 0), new Outbox()];
  conn.attach(outbox);
  outbox.push({ kind: 0, tick: 0, payload: Uint8Array.of(1) });
  const carries = (now: number) => fromBinary(EnvelopeSchema, conn.pack({}, now)).messages.length > 0;
  return { conn, outbox, carries };
}

test.each([0, 2 ** 16 - 98, 2 ** 32 - 98])("ack bits show the one gap, from %i", (base) => {
  const received = new Received();
  for (const seq of [95, 96, 98, 99, 100]) received.add(base + seq);
  expect([received.highest, received.bits()]).toEqual([base + 100, 0b11011]);
  expect([97, 98, -157].map((seq) => received.isNew(base + seq))).toEqual([true, false, false]);
});

test("the inbox drops repeats and holds early messages", () => {
  const inbox = new Inbox();
  expect(deliver(inbox, 1, 2, 2, 1)).toEqual([1, 2]);
  expect(deliver(inbox, 4)).toEqual([]);
  expect(deliver(inbox, 3)).toEqual([3, 4]);
});

test("a message beyond the window is not acknowledged", () => {
  const accepts = (number: bigint) => new Inbox().accept([create(MessageSchema, { number })]);
  expect([accepts(512n), accepts(513n)]).toEqual([true, false]);
});

test("time-outs double up to 2 s, and the tenth kills the link", () => {
  const { conn, carries } = sender();
  const times = [];
  for (let now = 0; conn.expiry() > 0; now += 100) if (carries(now)) times.push(now);
  expect(times.slice(0, 7)).toEqual([0, 200, 600, 1400, 3000, 5000, 7000]);
  expect(times).toHaveLength(11);
});

test("an ack stops resends, and only the position frees the command", () => {
  const { conn, outbox, carries } = sender();
  conn.rtt.add(100);
  expect([0, 299, 300].map(carries)).toEqual([true, false, true]);
  conn.receive(create(EnvelopeSchema, { seq: 1n, ack: 3n }), 400);
  expect([carries(5000), outbox.messages.length]).toEqual([false, 1]);
  conn.receive(create(EnvelopeSchema, { seq: 2n, position: 1n }), 5000);
  expect(outbox.messages).toEqual([]);
});

test("a gap in the ack bits resends before the time-out", () => {
  const { conn, carries } = sender();
  expect([0, 10].map(carries)).toEqual([true, false]);
  conn.receive(create(EnvelopeSchema, { seq: 1n, ack: 2n }), 50);
  expect(carries(50)).toBe(true);
});

test("an idle link pings after 2 s, and dies after 6 s", () => {
  const conn = new Conn(defaultSettings(), 0);
  expect([conn.deadline(), conn.expiry()]).toEqual([2000, 6000]);
  expect(fromBinary(EnvelopeSchema, conn.pack({}, 2000)).ping).toBe(true);
  expect(conn.deadline()).toBe(2200);
});

test("snapshots are joined in any order, and only four wait at once", () => {
  const assembler = new Assembler();
  const add = (tick: number, fragment: number) => {
    const body = new Uint8Array(fragment ? 5 : 1000).fill(fragment);
    return assembler.add(create(SnapshotSchema, { tick: BigInt(tick), fragment, fragments: 2, body }));
  };
  for (const tick of [1, 2, 3, 4, 5]) expect(add(tick, 1)).toBeUndefined();
  expect(add(1, 0)).toBeUndefined();
  expect(add(2, 0)?.slice(999)).toEqual(Uint8Array.of(0, 1, 1, 1, 1, 1));
});
