// Plays probe from when it is told to start until it is told to stop, and reports what it saw.
import { Client, webPlatform } from "./rally.js";

const tell = (path, body) => fetch(path, { method: "POST", body: JSON.stringify(body) });
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

const { token, transport } = await (await fetch("seat")).json();
const platform = webPlatform(transport === "websocket" ? WebSocket : undefined);
const client = new Client(token, { platform });
client.setInput(new Uint8Array(8));
await client.connect();
while (client.transport !== transport) await pause(50);
await tell("ready", {});

const seen = { echoes: [], gaps: [], sent: 0, disordered: 0, otherTransport: 0 };
const before = client.stats;
const firstTick = client.snapshot.tick;
let lastSnapshot = performance.now();
let epoch = client.snapshot.epoch;
client.on("snapshot", (snapshot) => {
  const now = performance.now();
  // One for each epoch: the longest from the last snapshot of the epoch before.
  if (snapshot.epoch !== epoch || seen.gaps.length === 0) seen.gaps.push(0);
  seen.gaps.push(Math.max(seen.gaps.pop(), now - lastSnapshot));
  [lastSnapshot, epoch] = [now, snapshot.epoch];
  if (client.transport !== transport) seen.otherTransport++;
});
client.on("event", ({ payload }) => {
  const [number, sentAt] = new Float64Array(payload.slice().buffer);
  if (number !== seen.echoes.length) seen.disordered++;
  seen.echoes.push(performance.now() - sentAt);
});
const sending = setInterval(() => {
  client.send(new Uint8Array(Float64Array.of(seen.sent++, performance.now()).buffer));
}, 47);

await fetch("stop");
clearInterval(sending);
const { inputsMissed, resumes } = client.stats;
const ticks = client.snapshot.tick - firstTick;
for (let i = 0; i < 300 && seen.echoes.length < seen.sent; i++) await pause(100);
await tell("report", {
  ...seen,
  missed: (inputsMissed - before.inputsMissed) / ticks,
  resumes: resumes - before.resumes,
});
