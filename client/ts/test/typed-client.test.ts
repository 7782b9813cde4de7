import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { FieldKind, type FieldSchema, SchemaSchema } from "../src/gen/rally/wire/v1/schema_pb.js";
import { EnvelopeSchema, MessageKind, ReplySchema } from "../src/gen/rally/wire/v1/wire_pb.js";
import { TypedClient } from "../src/index.js";
import { SchemaPieces } from "../src/link/schema-pieces.js";
import { packed } from "../src/typed/packed.js";
import { parseSchema } from "../src/typed/schema.js";
import { message } from "../src/typed/tagged.js";
import { Malformed } from "../src/wire.js";
import { FakeMatch, tokenFor } from "./fake-match.js";
import { FakeNetwork } from "./fake-network.js";
import { encode } from "./protobuf.js";

type Ship = { x: number; turn: number; hp: number };
type Gold = { gold: number };
interface Game {
  entities: { Ship: Ship; Rock: Gold };
  input: { speed: number };
  commands: { Buy: Gold; Wave: Gold };
  replies: { Buy: Gold };
  events: { Paid: Gold; Robbed: Gold };
}

type Field = MessageInitShape<typeof FieldSchema>;
const byte = (name: string): Field => ({ name, kind: FieldKind.INT, size: 1, max: 9n });
const struct = (name: string, ...fields: Field[]) => ({ name, kind: FieldKind.STRUCT, fields });

/** A later version has more fields in front of the first's, and its types in another order. */
function schemaOf(...added: Field[]) {
  const x = { name: "x", kind: FieldKind.FLOAT, size: 8, lerp: true };
  const turn = { name: "turn", kind: FieldKind.ANGLE, size: 2, lerp: true };
  const gold = (name: string) => struct(name, ...added, byte("gold"));
  const entities = [struct("Ship", ...added, x, turn, byte("hp")), gold("Rock")];
  return encode(SchemaSchema, {
    entities: added.length > 0 ? entities.reverse() : entities,
    input: struct("Stick", ...added, byte("speed")),
    commands: [{ ...gold("Buy"), reply: gold("Change") }, gold("Wave")],
    events: [gold("Paid"), gold("Robbed")],
  });
}

function start(schema: Uint8Array | undefined, seed = 1) {
  const network = new FakeNetwork(seed);
  const match = new FakeMatch(network);
  const ships = new Map<number, () => object>();
  const types = () => parseSchema(match.schema ?? new Uint8Array());
  const view = () => {
    const index = types().entities.findIndex(({ name }) => name === "Ship");
    const type = types().entities[index];
    const own: [number, Uint8Array][] = [
      [90, Uint8Array.of(1, 2)],
      [91, Uint8Array.of(200)],
      [92, new Uint8Array()],
    ];
    const typed = Array.from(
      ships,
      ([id, ship]) => [id, Uint8Array.of(index + 1, ...(type ? packed(type, ship()) : []))] as const,
    );
    return new Map([...typed, ...own]);
  };
  Object.assign(match, { schema, view, echoes: false });
  const client = new TypedClient<Game>(tokenFor("ws://a"), { platform: network });
  const connected = client.connect();
  return { network, match, client, ships, types, connected };
}

test("tells what each snapshot adds, changes and removes, and a resume changes nothing", () => {
  const { network, client, ships } = start(schemaOf());
  ships.set(1, () => ({ hp: 1 })).set(2, () => ({ hp: 2 }));
  expect(client.one("Ship")).toBeUndefined();
  network.run(500);
  const told: string[] = [];
  client.onEntities("Ship", ({ added, changed, removed, before }) => {
    for (const [id, { hp }] of added) told.push(`added ${id} with ${hp}`);
    for (const [id, { hp }] of changed) told.push(`changed ${id} from ${before.get(id)?.hp} to ${hp}`);
    for (const [id, { hp }] of removed) told.push(`removed ${id} with ${hp}`);
  });
  expect(told.splice(0)).toEqual(["added 1 with 1", "added 2 with 2"]);
  network.cut();
  network.run(500);
  ships.delete(1);
  ships.set(2, () => ({ hp: 5 })).set(3, () => ({ hp: 3 }));
  network.run(500);
  expect(told).toEqual(["added 3 with 3", "changed 2 from 2 to 5", "removed 1 with 1"]);
  expect([client.stats.resumes, client.all("Ship").size, client.all("Rock").size]).toEqual([1, 2, 0]);
});

test("smooth blends the marked fields, and turns an angle the short way", () => {
  const { network, match, client, ships } = start(schemaOf());
  ships.set(1, () => ({ x: match.tick, turn: match.tick % 4 ? 3 : -3, hp: match.tick % 4 ? 9 : 0 }));
  network.run(2000);
  let last = client.smooth("Ship").get(1)?.x ?? 0;
  for (let frame = 0; frame < 100; frame++) {
    network.run(5);
    const { x = 0, turn = 0, hp } = client.smooth("Ship").get(1) ?? {};
    expect(x - last).toBeCloseTo(0.3, 1);
    expect(Math.abs(turn)).toBeGreaterThan(2.99);
    expect([0, 9]).toContain(hp);
    last = x;
  }
});

test("predict replays the inputs as the server will read them, on a copy", () => {
  const { network, match, client, ships } = start(schemaOf());
  ships.set(1, () => ({ x: match.sum }));
  client.setInput({ speed: 700 });
  network.run(2000);
  const ticks: number[] = [];
  const move = (ship: Ship, { speed }: Game["input"], tick: number) => {
    ticks.push(tick);
    ship.x += speed;
    return ship;
  };
  const confirmed = client.one("Ship")?.x;
  const predicted = client.predict("Ship", 1, move);
  expect(client.one("Ship")?.x).toBe(confirmed);
  expect([ticks[0], ticks.at(-1)]).toEqual([(client.snapshot?.tick ?? 0) + 1, client.predictedTick]);
  while (match.tick < client.predictedTick) network.run(1);
  expect(predicted?.x).toBe(match.sum);
  expect(client.predict("Ship", 2, move)).toBeUndefined();
});

test("plays on through an upgrade that adds fields, with its input and a request under way", async () => {
  const { network, match, client, ships, types } = start(schemaOf());
  ships.set(1, () => ({ hp: 4, hat: 7 }));
  const input = { speed: 3 };
  client.setInput(input);
  input.speed = 8;
  const paid: Gold[] = [];
  client.onEvent("Paid", (event) => paid.push(event));
  network.run(500);
  const bought = client.request("Buy", { gold: 2 });
  Object.assign(match, { schema: schemaOf(byte("hat")), epoch: 2 });
  network.cut();
  match.heard.length = 0;
  for (let ms = 0; ms < 500; ms++) {
    network.run(1);
    expect([client.one("Ship")?.hp, client.smooth("Ship").get(1)?.hp]).toEqual([4, 4]);
  }
  expect(client.one("Ship")).toMatchObject({ hat: 7 });
  expect(new Set(match.heard.flatMap(({ inputs }) => inputs?.data.map(String) ?? []))).toEqual(
    new Set(["0,3"]),
  );

  const { commands, events } = types();
  for (const type of events) match.emit(message(type, { gold: 2, hat: 1 }));
  // The game's own bytes, which only begin as an event does.
  for (const type of events) match.emit(Uint8Array.of(...message(type, {}), 1));
  const payload = commands[0]?.reply && message(commands[0].reply, { gold: 6, hat: 1 });
  match.emit(encode(ReplySchema, { command: 1n, payload }), MessageKind.REPLY);
  network.run(100);
  expect([await bought, ...paid]).toEqual([
    { gold: 6, hat: 1 },
    { gold: 2, hat: 1 },
  ]);
});

test("a schema is fetched once, and its pieces are acknowledged", () => {
  const { network, match, client } = start(schemaOf());
  network.run(5000);
  expect(match.link?.conn.counts.lost).toBe(0);
  network.cut();
  network.run(500);
  expect(client.status.resumed).toBe(true);
  expect(match.heard.find(({ control }) => control?.resume)?.control?.resume?.schemaHash).toBeGreaterThan(0);
});

test("a schema has at most 19 pieces", () => {
  const add = (count: number) =>
    new SchemaPieces().add(create(EnvelopeSchema, { control: { schema: { count } } }));
  expect(() => add(19)).not.toThrow();
  expect(() => add(20)).toThrow(Malformed);
});

test("a schema arrives over a lossy link", async () => {
  for (let seed = 1; seed <= 8; seed++) {
    const { network, client, ships, connected } = start(schemaOf(), seed);
    ships.set(1, () => ({ hp: 4 }));
    network.loss = 0.3;
    network.run(4000);
    await connected;
    expect(client.one("Ship")?.hp).toBe(4);
  }
});

test.each([
  ["no schema", undefined, "declares no types"],
  ["a kind from a later release", schemaOf({ name: "future", kind: FieldKind.MAP }), "Rock.future"],
])("a game with %s fails the client, which says why", async (_, schema, why) => {
  const { network, match, connected } = start(schema);
  match.view = undefined;
  network.run(500);
  await expect(connected).rejects.toMatchObject({ code: "noSchema", message: expect.stringContaining(why) });
});

test("a command that cannot be right is not sent", async () => {
  const { network, match, client } = start(schemaOf());
  expect(() => client.send("Wave", { gold: 1 })).toThrow("while the client is connecting");
  network.run(500);
  expect(() => client.send("Wave", { gold: 10 })).toThrow("Wave.gold must be a whole number from 0 to 9");
  // @ts-expect-error There is no such command.
  expect(() => client.send("Wav", {})).toThrow("Wav is not among the game's commands: Buy, Wave");
  // @ts-expect-error It is no request.
  await expect(client.request("Wave", { gold: 1 })).rejects.toThrow("use send");
  network.run(500);
  expect(match.commands).toEqual([]);
});
