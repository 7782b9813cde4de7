import { expect, test } from "vitest";
import * as wire from "../src/gen/rally/wire/v1/wire_pb.js";
import type { Reply } from "../src/index.js";
import { playing, setUp, text } from "./fake-match.js";
import { encode } from "./protobuf.js";

function asking() {
  const all = playing();
  all.match.echoes = false;
  const reply = (command: bigint, payload: string, refused = false) =>
    all.match.emit(
      encode(wire.ReplySchema, { command, payload: text(payload), refused }),
      wire.MessageKind.REPLY,
    );
  return { ...all, reply };
}

test("each request gets its own reply or refusal, in any order, across a failover", async () => {
  const { network, match, client, reply } = asking();
  match.commits = false;
  const [first, second] = [client.request(text("a")), client.request(text("b"))];
  network.run(100);
  Object.assign(match, { owner: "ws://b", epoch: 2, commits: true });
  network.cut();
  network.run(1000);
  expect(match.commands).toHaveLength(2);
  reply(2n, "not your turn, 玩家", true);
  reply(1n, "done");
  network.run(100);
  expect(await first).toEqual(text("done"));
  await expect(second).rejects.toMatchObject({ code: "refused", message: "not your turn, 玩家" });
});

test("a command that the game never saw is rejected", async () => {
  const { network, match, client } = asking();
  const request = client.request(text("a"));
  match.emit(encode(wire.RejectedSchema, { commands: [1n] }), wire.MessageKind.REJECTED);
  network.run(100);
  await expect(request).rejects.toMatchObject({ name: "RequestError", code: "rejected" });
});

test("a resync fails the requests before it, but not one made on hearing of the resume", async () => {
  const { network, match, client, reply } = asking();
  const before = client.request(text("a"));
  network.run(100);
  let after: Promise<Uint8Array> | undefined;
  client.on("status", ({ resumed }) => {
    if (resumed) after = client.request(text("b"));
  });
  match.resync = true;
  network.cut();
  network.run(1000);
  reply(2n, "done");
  network.run(100);
  await expect(before).rejects.toMatchObject({ code: "lost" });
  expect(await after).toEqual(text("done"));
});

test("the end of the match brings the last replies and a long result, and fails the other requests", async () => {
  const { network, match, client, reply } = asking();
  const [answered, unanswered] = [client.request(text("a")), client.request(text("b"))];
  const results: string[] = [];
  client.on("end", ({ result }) => results.push(result));
  const result = JSON.stringify({ log: "é".repeat(9000) });
  reply(1n, "done");
  match.emit(text(result), wire.MessageKind.RESULT);
  match.send({ control: { end: { reason: "finished", lastMessage: 2n } } });
  network.run(1000);
  expect(results).toEqual([result]);
  expect(await answered).toEqual(text("done"));
  await expect(unanswered).rejects.toMatchObject({ code: "closed" });
  await expect(client.request(text("c"))).rejects.toMatchObject({ code: "closed" });
});

test("an abort ends the wait, and the reply then comes as an update", async () => {
  const { network, match, client, reply } = asking();
  const replies: Reply[] = [];
  client.on("reply", (update) => replies.push(update));
  const controller = new AbortController();
  const request = client.request(text("a"), { signal: controller.signal });
  controller.abort();
  await expect(request).rejects.toMatchObject({ code: "aborted" });
  await expect(client.request(text("b"), { signal: controller.signal })).rejects.toMatchObject({
    code: "aborted",
  });
  reply(1n, "done");
  network.run(100);
  expect(match.commands).toHaveLength(1);
  expect(replies).toEqual([{ command: 1, payload: text("done") }]);
});

test("a request that cannot be sent rejects, and does not throw", async () => {
  await expect(setUp().client.request(text("a"))).rejects.toThrow("while the client is idle");
  await expect(playing().client.request(new Uint8Array(65537))).rejects.toThrow(RangeError);
});

test("a match that was rewound gives a resync and its earlier round, and takes the commands that waited", () => {
  const { network, match, client, told } = asking();
  const rounds: number[] = [];
  client.on("round", ({ number }) => rounds.push(number));
  client.send(text("lost with the nodes"));
  match.send({ control: { reset: { matchId: "m", round: 3 } } });
  network.run(200);
  Object.assign(match, { epoch: 2, tick: 50, round: 2, resync: true });
  match.commands.length = 0;
  network.cut();
  client.send(text("waited"));
  network.run(1000);
  match.send({ control: { reset: { matchId: "m", round: 3 } } });
  network.run(100);
  expect(told.slice(-2)).toEqual(["resumed", "resync"]);
  expect(rounds).toEqual([3, 2, 3]);
  expect(match.commands.map(({ payload }) => payload)).toEqual([text("waited")]);
  expect(client.snapshot?.epoch).toBe(2);
});
