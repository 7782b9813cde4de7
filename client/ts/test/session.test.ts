import { describe, expect, test } from "vitest";
import { OpenStatus } from "../src/gen/rally/wire/v1/handshake_pb.js";
import { CloseReason, MessageKind, RejectedSchema } from "../src/gen/rally/wire/v1/wire_pb.js";
import { Client } from "../src/index.js";
import { playing, setUp, text, tokenFor } from "./fake-match.js";
import { FakeNetwork } from "./fake-network.js";
import { encode } from "./protobuf.js";

describe("joining", () => {
  test("takes a token and nothing else", async () => {
    const { network, client, told } = setUp();
    const rounds: number[] = [];
    client.on("round", ({ number }) => rounds.push(number));
    const seated = client.connect();
    network.run(500);
    await seated;
    expect(told).toEqual(["connecting 1", "connected"]);
    expect(client.info).toMatchObject({ matchId: "m", node: "ws://a", epoch: 1 });
    expect(rounds).toEqual([1]);
  });

  test("follows a redirect", () => {
    const { network, match, client } = setUp();
    match.owner = "ws://b";
    client.connect();
    network.run(500);
    expect(client.info?.node).toBe("ws://b");
  });

  test("repeats hello every 250 ms until it is answered", () => {
    const { network, match, client } = setUp();
    match.admits = false;
    client.connect();
    network.run(1000);
    expect(match.heard.filter(({ control }) => control?.hello)).toHaveLength(4);
    match.admits = true;
    network.run(300);
    expect(client.status.state).toBe("connected");
    expect(network.dialled).toHaveLength(1);
  });

  test("works at a round trip of a second", () => {
    const { network, client } = setUp();
    network.delayMs = 500;
    client.connect();
    network.run(5000);
    expect(client.status.state).toBe("connected");
  });

  test("after a restart, tells of the resync and numbers commands from where the seat stands", () => {
    const { network, match, client, told } = setUp();
    match.commands.push({ kind: 0, tick: 0, payload: text("earlier") });
    match.emit(text("missed"));
    match.resync = true;
    client.connect();
    network.run(500);
    expect(client.send(text("new"))).toBe(2);
    network.run(500);
    expect(told).toEqual(["connecting 1", "connected", "resync", "event new"]);
  });

  test.each(["", "nonsense", "rally1.", "rally1.!!!", "rally1.CgU"])(
    "refuses the token %j",
    async (token) => {
      const network = new FakeNetwork();
      await expect(new Client(token, { platform: network }).connect()).rejects.toThrow(/token/);
      expect(network.dialled).toEqual([]);
    },
  );

  test("gives up when nothing answers", async () => {
    const network = new FakeNetwork();
    const seated = new Client(tokenFor("ws://nowhere"), { platform: network }).connect();
    network.run(11_000);
    await expect(seated).rejects.toMatchObject({ code: "unreachable" });
  });

  test("a platform that throws costs an attempt", () => {
    const { network, client } = setUp();
    const { open } = network;
    network.open = () => {
      network.open = open;
      throw new Error("offline");
    };
    client.connect();
    network.run(500);
    expect(client.status.state).toBe("connected");
  });
});

describe("a refusal is final and says which", () => {
  test.each(["rally1.", "rally1.damaged"])("%s decodes, and is no token", async (token) => {
    const client = new Client(token, { platform: setUp().network });
    await expect(client.connect()).rejects.toMatchObject({ code: "badToken" });
  });

  test.each([
    [CloseReason.BAD_TOKEN, "badToken"],
    [CloseReason.TOKEN_EXPIRED, "expired"],
    [CloseReason.SEAT_GONE, "seatGone"],
    [CloseReason.REPLACED, "replaced"],
    [CloseReason.MATCH_OVER, "matchOver"],
    [CloseReason.WRONG_VERSION, "wrongVersion"],
    [CloseReason.FULL, "full"],
  ])("close reason %i is %s", async (reason, code) => {
    const { network, match, client } = setUp();
    match.refusal = reason;
    const seated = client.connect();
    network.run(5000);
    await expect(seated).rejects.toMatchObject({ code });
    expect(client.status).toMatchObject({ state: "failed", error: { code } });
    expect(network.dialled).toHaveLength(1);
  });

  test.each([
    [OpenStatus.BAD_TOKEN, "badToken"],
    [OpenStatus.WRONG_VERSION, "wrongVersion"],
    [OpenStatus.MATCH_OVER, "matchOver"],
  ])("open status %i is %s", (status, code) => {
    const { network, match, client } = playing();
    match.openStatus = status;
    network.cut();
    network.run(1000);
    expect(client.status.error?.code).toBe(code);
  });

  test("a match that cannot be woken fails a join, and not a resume", () => {
    const joining = setUp();
    joining.match.openStatus = OpenStatus.CANNOT_WAKE;
    joining.client.connect().catch(() => {});
    joining.network.run(1000);
    expect(joining.client.status.error?.code).toBe("cannotWake");

    const { network, match, client } = playing();
    const usual = match.openStatus;
    match.openStatus = OpenStatus.CANNOT_WAKE;
    network.cut();
    network.run(1000);
    match.openStatus = usual;
    network.run(2000);
    expect(client.status.state).toBe("connected");
  });

  test("a match that ended while the client was away says how", () => {
    const { network, match, client } = playing();
    match.openStatus = OpenStatus.MATCH_OVER;
    match.endReason = "lost";
    network.cut();
    network.run(1000);
    expect(client.status.error).toMatchObject({ code: "matchOver", endReason: "lost" });
  });
});

describe("commands and events", () => {
  test("the largest ones make the round trip", () => {
    const { network, client, events } = playing();
    const sent = [0, 1000, 1001, 65536, 65536, 65536, 65536, 65536].map((size, i) => String(i).repeat(size));
    for (const command of sent) client.send(text(command));
    network.run(10_000);
    expect(events).toEqual(sent);
  });

  test("a backlog stays under the server's rate limit", () => {
    const { network, match, client } = playing();
    match.heard.length = 0;
    for (let i = 0; i < 4; i++) client.send(new Uint8Array(65536));
    network.run(1000);
    expect(match.heard.length).toBeLessThan(240);
  });

  test("what cannot be sent fails at the call", () => {
    expect(() => setUp().client.send(text("x"))).toThrow(/idle/);
    const { client } = playing({ maxPendingCommands: 1 });
    expect(() => client.send(new Uint8Array(65537))).toThrow(/65536/);
    expect(() => client.setInput(new Uint8Array(97))).toThrow(/96/);
    client.send(text("x"));
    expect(() => client.send(text("y"))).toThrow(/too many/);
  });

  test("a rejection names its command, an unknown kind is skipped, and a broken message is a resync", () => {
    const { network, match, client, told } = playing();
    client.on("rejected", ({ command }) => told.push(`rejected ${command}`));
    match.emit(encode(RejectedSchema, { commands: [7n] }), MessageKind.REJECTED);
    match.emit(text("from a newer server"), 99 as MessageKind);
    match.emit(Uint8Array.of(0xff), MessageKind.REJECTED);
    match.emit(text("after"));
    network.run(200);
    expect(told).toEqual(["rejected 7", "resync", "event after"]);
  });

  test("a listener that throws disturbs nothing else", () => {
    const { network, match, client, events } = playing();
    const stop = client.on("event", () => {
      stop();
      throw new Error("the app's bug");
    });
    match.emit(text("1"));
    match.emit(text("2"));
    expect(() => network.run(200)).toThrow("the app's bug");
    expect(events).toEqual(["1", "2"]);
    expect(client.status.state).toBe("connected");
  });
});

describe("ending", () => {
  test("the end comes after the last event", () => {
    const { network, match, client, told } = playing();
    client.on("end", ({ reason, result }) => told.push(`end ${reason} ${result}`));
    match.emit(text("last"));
    const end = { reason: "finished", lastMessage: 2n, result: text("{}") };
    match.send({ control: { end } });
    network.run(200);
    match.emit(text("really"));
    network.run(200);
    expect(told).toEqual(["event last", "event really", "end finished {}", "closed"]);
  });

  test("leave waits for pending commands, even across a resume", async () => {
    const { network, match, client } = playing();
    network.cut();
    client.send(text("goodbye"));
    const left = client.leave();
    network.run(2000);
    await left;
    expect(match.commands).toHaveLength(1);
    expect(match.heard.at(-1)?.control?.close?.reason).toBe(CloseReason.LEAVE);
  });

  test("close keeps the seat, and leaves no socket or timer", () => {
    const { network, match, client } = playing();
    client.close();
    network.after = () => expect.unreachable("a timer was set");
    network.run(10_000);
    expect(match.heard.at(-1)?.control?.close?.reason).toBe(CloseReason.UNSPECIFIED);
    expect(network.sockets.map(({ closed }) => closed)).toEqual([true]);
  });
});

test("a misspelt or unusable setting is named", () => {
  expect(() => setUp(JSON.parse('{"silence": 1}'))).toThrow("settings.silence is not a setting");
  expect(() => setUp({ heartbeatMs: 0 })).toThrow("settings.heartbeatMs must be a number above 0");
  expect(() => setUp({ quality: { fair: { enter: Number.NaN, leave: 0 } } })).toThrow("quality.fair.enter");
});
