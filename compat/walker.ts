// Plays e2e/testdata/walk, knowing only its first version, until it has walked a while in the second.
// It fails if anything is lost or misread on the way.
//
//   node walker.mjs TOKEN
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { TypedClient, webPlatform } from "@rally/client";
import WebSocket from "ws";

interface Walk {
  entities: { Walker: { x: number } };
  input: { speed: number };
  commands: { Pay: { gold: number } };
  replies: { Pay: { total: number } };
  events: object;
}

const speed = 7;
const client = new TypedClient<Walk>(process.argv[2] ?? "", { platform: webPlatform(WebSocket) });
client.setInput({ speed });
await client.connect();
assert.equal(client.info?.gameVersion, 1);

let movesSinceUpgrade = 0;
client.onEntities("Walker", ({ changed, removed }) => {
  assert.equal(removed.size, 0);
  const own = changed.get(client.info?.seat ?? 0);
  if (!own) return;
  assert.equal(own.x % speed, 0, "an input or the entity was misread");
  if ("jumps" in own) movesSinceUpgrade++;
});

let paid = 0;
for (; movesSinceUpgrade < 20; await sleep(5)) {
  const { total } = await client.request("Pay", { gold: 1 });
  assert.equal(total, ++paid, "a request was lost or repeated");
}
assert.equal(client.stats.hashMismatches + client.stats.malformedFrames, 0);
client.close();
console.log(JSON.stringify({ commands_sent: paid, resyncs: client.stats.resyncs }));
