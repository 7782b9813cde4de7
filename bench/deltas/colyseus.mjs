// Reads each entity's position in each snapshot as JSON, and prints the size of each of Colyseus's patches.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { Decoder, Encoder, schema, t } from "@colyseus/schema";

const [wide, narrow] = [() => t.uint16(), () => t.uint8()];
const Unit = schema(
  {
    x: wide(),
    y: wide(),
    heading: wide(),
    health: wide(),
    gold: wide(),
    kind: narrow(),
    team: narrow(),
    level: narrow(),
  },
  "Unit",
);
const World = schema({ units: t.map(Unit) }, "World");

const track = await json(process.stdin);
const [world, copy] = [new World(), new World()];
Encoder.BUFFER_SIZE = 1 << 16;
const [encoder, decoder] = [new Encoder(world), new Decoder(copy)];
for (const id of track[0].keys()) {
  world.units.set(
    String(id),
    new Unit({ heading: 0, health: 100, gold: 0, kind: id % 4, team: 0, level: 0 }),
  );
}

const sizes = track.map((positions) => {
  for (const [id, [x, y]] of positions.entries()) Object.assign(world.units.get(String(id)), { x, y });
  const patch = encoder.encode();
  decoder.decode(patch);
  encoder.discardChanges();
  return patch.length;
});
assert.deepEqual(copy.toJSON(), world.toJSON());
console.log(JSON.stringify(sizes));
