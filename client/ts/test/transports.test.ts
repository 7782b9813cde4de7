import { describe, expect, test } from "vitest";
import { CloseReason } from "../src/gen/rally/wire/v1/wire_pb.js";
import { Interpolator, type Transport } from "../src/index.js";
import { playing, setUp, text, viewOf } from "./fake-match.js";

const overWebTransport = () => playing({}, 1, "webtransport");
const sessionsIn = (dialled: string[]) => dialled.filter((url) => url.startsWith("https")).length;

/** A client on a WebSocket, in a network that blocks UDP. */
function blocked() {
  const all = setUp({}, 1, "webtransport");
  all.network.mtu = 0;
  void all.client.connect();
  all.client.setInput(Uint8Array.of(1));
  all.network.run(5000);
  all.told.length = 0;
  return all;
}

describe("the race", () => {
  test("leaves one link, over WebTransport", () => {
    const { network, client } = overWebTransport();
    expect(client.transport).toBe("webtransport");
    expect(network.sockets.filter(({ closed }) => !closed).map(({ url }) => url)).toEqual(["https://a"]);
  });

  test("costs no time where UDP is blocked, even when the node is late", () => {
    const joinMs = (transport: Transport) => {
      const { network, match, client } = setUp({}, 1, transport);
      network.mtu = 0;
      match.openStatus = 0;
      network.at(network.time + 130, () => (match.openStatus = 1));
      void client.connect();
      for (let ms = 0; ; ms++, network.run(1)) if (client.status.state !== "connecting") return ms;
    };
    expect(joinMs("webtransport")).toBe(joinMs("websocket"));
  });

  test("follows a redirect on both transports", () => {
    const { network, match, client } = setUp({}, 1, "webtransport");
    match.owner = "ws://b";
    void client.connect();
    network.run(240);
    expect([client.info?.node, client.transport]).toEqual(["ws://b", "webtransport"]);
  });

  test("does not waste a session that comes second", () => {
    const { network, client, told } = setUp({}, 1, "webtransport");
    const open = network.openWebTransport;
    network.openWebTransport = (url, events, hashes) =>
      open?.(url, { ...events, open: () => network.after(30, events.open) }, hashes) ?? expect.unreachable();
    void client.connect();
    network.run(200);
    expect([client.transport, sessionsIn(network.dialled)]).toEqual(["webtransport", 1]);
    expect(told).toEqual(["connecting 1", "connected"]);
  });

  test("opens one session in a whole outage, since Chromium counts each failure", () => {
    const { network } = overWebTransport();
    network.run(10_000);
    network.listeners.clear();
    network.dialled.length = 0;
    network.cut();
    network.run(20_000);
    expect(sessionsIn(network.dialled)).toBe(1);
  });
});

describe("moving up", () => {
  test("happens once UDP works, and neither the app nor the game notices", () => {
    const { network, match, client, told, events } = blocked();
    const ticks = new Interpolator(client, {
      decode: (snapshot) => viewOf(snapshot).tick,
      blend: (from, to, fraction) => from + (to - from) * fraction,
    });
    expect(client.transport).toBe("websocket");
    network.mtu = Infinity;
    match.missed = 0;
    const sent = Array.from({ length: 300 }, (_, i) => String(i));
    for (const command of sent) {
      const shown = ticks.sample() ?? 0;
      client.send(text(command));
      network.run(1000 / 60);
      expect((ticks.sample() ?? 0) - shown).toBeCloseTo(1, 0);
    }
    network.run(200);
    expect([client.transport, match.missed, client.stats.resumes]).toEqual(["webtransport", 0, 0]);
    expect([events, told.filter((word) => !word.startsWith("event"))]).toEqual([sent, []]);
    expect(network.sockets[0]?.closed).toBe(true);
  });

  test("is tried ever less often while UDP stays blocked, and at once on a new network", () => {
    const { network, client, told } = blocked();
    network.run(60_000);
    expect([sessionsIn(network.dialled), told]).toEqual([4, []]);
    network.mtu = Infinity;
    client.reconnect();
    network.run(300);
    expect(client.transport).toBe("webtransport");
  });

  test("leaves the WebSocket alone if a session opens, but carries no datagram", () => {
    const { network, client, told } = blocked();
    const open = network.openWebTransport;
    network.mtu = Infinity;
    network.openWebTransport = (url, events, hashes) => {
      const socket = open?.(url, events, hashes) ?? expect.unreachable();
      let sent = 0;
      return { close: socket.close, send: (data) => sent++ === 0 && socket.send(data) };
    };
    network.run(30_000);
    expect([client.transport, told, sessionsIn(network.dialled)]).toEqual(["websocket", [], 3]);
  });

  test("learns the hash that a stale token lacks", () => {
    const { network, client, told } = setUp({}, 1, "webtransport");
    network.certificateHash = 2;
    void client.connect();
    network.run(400);
    expect([client.transport, told]).toEqual(["webtransport", ["connecting 1", "connected"]]);
  });
});

test("after a rotation, a resume uses the hashes of the last status", () => {
  const { network, match, client } = overWebTransport();
  network.certificateHash = 2;
  match.sendStatus();
  network.run(10_000);
  network.listeners.delete("ws://a");
  network.cut();
  network.run(300);
  expect([client.status.state, client.transport]).toEqual(["connected", "webtransport"]);
});

describe("falling back", () => {
  test("takes half a second when UDP stops", () => {
    const { network, client, told } = overWebTransport();
    network.mtu = 0;
    client.send(text("meanwhile"));
    network.run(550);
    expect([client.transport, told]).toEqual(["websocket", ["reconnecting 1", "resumed", "event meanwhile"]]);
  });

  test("happens when the path stops taking large commands, though all else gets through", () => {
    const { network, client, events } = overWebTransport();
    network.mtu = 972;
    client.send(text("x".repeat(3000)));
    network.run(5000);
    expect([client.transport, events.length]).toEqual(["websocket", 1]);
  });

  test("lasts ever longer where each flow of UDP is soon cut", () => {
    const { network, client, told } = overWebTransport();
    for (let second = 0; second < 50; second++) {
      if (client.transport === "webtransport") network.cut();
      network.run(1000);
    }
    expect(told.filter((word) => word === "resumed")).toHaveLength(4);
  });
});

test("a leave is repeated before the session closes, since it may be lost", () => {
  const { network, match, client } = overWebTransport();
  network.loss = 1;
  void client.leave();
  network.run(100);
  network.loss = 0;
  network.run(200);
  expect(match.heard.at(-1)?.control?.close?.reason).toBe(CloseReason.LEAVE);
  network.run(2000);
  expect(network.sockets.filter(({ closed }) => !closed)).toEqual([]);
});

describe("a WebSocket that hangs", () => {
  test("is closed before the next to its address, which a browser would hold back", () => {
    const { network, client } = setUp();
    const { open } = network;
    let hung: boolean | undefined;
    network.open = (url, events) => {
      hung ??= true;
      return hung ? { send() {}, close: () => (hung = false) } : open(url, events);
    };
    void client.connect();
    network.run(1700);
    expect(client.status.state).toBe("connected");
  });

  test("is told from one that takes 3 s to open", () => {
    const { network, client } = setUp();
    const { open } = network;
    network.open = (url, events) => open(url, { ...events, open: () => network.after(3000, events.open) });
    void client.connect();
    network.run(7500);
    client.reconnect();
    network.run(3300);
    expect(client.status).toMatchObject({ state: "connected", resumed: true });
  });
});
