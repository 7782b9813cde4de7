// A match with one seat. It echoes each command as an event, and its view is the tick and the sum
// of the first bytes of the inputs that ran.

import { fromBinary } from "@bufbuild/protobuf";
import { OpenReplySchema, OpenSchema, OpenStatus } from "../src/gen/rally/wire/v1/handshake_pb.js";
import { AddressKind, TokenSchema } from "../src/gen/rally/wire/v1/token_pb.js";
import * as wire from "../src/gen/rally/wire/v1/wire_pb.js";
import { Client, defaultSettings, type SettingsPatch, type Snapshot, type Transport } from "../src/index.js";
import { type Cargo, Conn } from "../src/link/conn.js";
import { Inbox } from "../src/link/inbox.js";
import { Outbox, type Reliable } from "../src/link/outbox.js";
import { schemaHash } from "../src/link/schema-pieces.js";
import { crc32c } from "../src/snapshot/crc32c.js";
import { FakeNetwork, type ServerSocket } from "./fake-network.js";
import { encode } from "./protobuf.js";

export const period = 1000 / 60;

/** The node at ws://a serves WebTransport at https://a. */
function endpointOf(ws: string) {
  return {
    ws,
    addresses: [{ kind: AddressKind.WEBTRANSPORT, address: ws.replace("ws", "https"), pinned: true }],
  };
}

export function tokenFor(...urls: string[]) {
  const token = encode(TokenSchema, {
    endpoints: urls.map(endpointOf),
    certificateHashes: [Uint8Array.of(1)],
  });
  return `rally1.${Buffer.from(token).toString("base64url")}`;
}

export function viewOf(snapshot: Snapshot) {
  const data = snapshot.entities.get(1) ?? new Uint8Array(8);
  const view = new DataView(data.buffer, data.byteOffset);
  return { tick: view.getUint32(0, true), sum: view.getUint32(4, true) };
}

export class FakeMatch {
  tick = 100;
  epoch = 1;
  owner = "ws://a";
  standby = "";
  /** 0 for a standby that takes no standby links. */
  standbyId = 0n;
  standbyLink: ServerSocket | undefined;
  /** When each of its keep-alives came. */
  readonly keepAlives: number[] = [];
  tickRate = 60;
  sum = 0;
  missed = 0;
  /** What the reports say was missed, whatever was. */
  reportedMisses = 0n;
  /** Whether the commands that have arrived are applied and acknowledged. */
  commits = true;
  /** Whether claims are answered. */
  admits = true;
  resync = false;
  corruptHashes = false;
  refusal: wire.CloseReason | undefined;
  openStatus = OpenStatus.ACCEPTED;
  endReason = "";
  /** What the welcome agrees to. With none, it is a node of the first release. */
  features: wire.Feature[] = [];
  schema: Uint8Array | undefined;
  /** Whether each command comes back as an event. */
  echoes = true;
  round = 1;
  asleep = false;
  /** Makes the entities, in place of the one with the tick and the sum. */
  view: (() => Map<number, Uint8Array>) | undefined;
  readonly events = new Outbox();
  readonly commands: Reliable[] = [];
  readonly heard: wire.Envelope[] = [];
  /** How long before its tick each newest input arrived. */
  readonly early: number[] = [];
  link:
    | { socket: ServerSocket; conn: Conn; inbox: Inbox; base: bigint; newest: bigint; generation: bigint }
    | undefined;
  private tickAt: number;
  private revision = 1;
  private readonly inputs = new Map<number, number>();

  constructor(readonly network: FakeNetwork) {
    this.tickAt = network.time;
    for (const url of ["ws://a", "ws://b", "https://a", "https://b"])
      network.listeners.set(url, (socket) => this.accept(socket));
    this.step();
  }

  emit(payload: Uint8Array, kind = wire.MessageKind.UNSPECIFIED) {
    this.events.push({ kind, tick: this.tick, payload });
  }

  send(cargo: Cargo) {
    this.link?.socket.send(this.link.conn.pack(cargo, this.network.time));
  }

  /** Tells of the standby, and the certificate. */
  sendStatus(heir = false) {
    this.revision++;
    this.send({ control: { status: this.status(heir) } });
  }

  /** The standby takes the match over, and says so on the standby link. The owner goes silent. */
  takeOver() {
    this.link = undefined;
    Object.assign(this, { owner: this.standby, standby: "", epoch: this.epoch + 1 });
    this.sendTakeover();
  }

  sendTakeover() {
    this.standbyLink?.send(
      encode(wire.EnvelopeSchema, { control: { takeover: { epoch: BigInt(this.epoch) } } }),
    );
  }

  private status(heir = false) {
    const { revision, asleep, standby, standbyId } = this;
    const certificateHashes = [Uint8Array.of(this.network.certificateHash)];
    return {
      revision,
      asleep,
      standby: standby ? { ...endpointOf(standby), standbyId, heir } : undefined,
      directions: { addresses: endpointOf(this.owner).addresses, certificateHashes },
    };
  }

  /** Falls asleep, with a last snapshot, or wakes. Ticks go on counting. */
  sleep(asleep: boolean) {
    this.asleep = asleep;
    const control = { status: { revision: ++this.revision, asleep } };
    if (asleep) this.sendSnapshot(0n, 0n, control);
    else this.send({ control });
  }

  private accept(socket: ServerSocket) {
    const conn = new Conn({ ...defaultSettings(), maxTimeouts: 1000 }, this.network.time);
    socket.onMessage = (open) => {
      const standsBy = fromBinary(OpenSchema, open).standbyId !== 0n;
      if (standsBy) this.standbyLink = socket;
      const here = { status: this.openStatus, endReason: this.endReason };
      const elsewhere = standsBy
        ? { status: OpenStatus.STANDING_BY }
        : { status: OpenStatus.REDIRECT, redirect: endpointOf(this.owner) };
      socket.send(
        encode(OpenReplySchema, socket.url.replace("https", "ws") === this.owner ? here : elsewhere),
      );
      socket.onMessage = (data) => {
        if (data.length > 0) return this.receive(socket, conn, data);
        this.keepAlives.push(this.network.time);
        socket.send(data);
      };
    };
  }

  private receive(socket: ServerSocket, conn: Conn, data: Uint8Array) {
    if (data.length > 1120) throw new Error(`the client sent ${data.length} bytes`);
    const envelope = fromBinary(wire.EnvelopeSchema, data);
    const now = this.network.time;
    this.heard.push(envelope);
    if (!conn.receive(envelope, now)) return;
    const kept = this.link?.conn !== conn || this.link.inbox.accept(envelope.messages);
    if (kept) conn.keep(envelope, this.commands.length, now);
    const claim = envelope.control?.hello ?? envelope.control?.resume;
    if (claim) this.admit(socket, conn, claim);
    // Between the ticks of a slow match, only a ping is answered.
    if (this.tickRate < 30 && envelope.ping) socket.send(conn.pack({}, now));
    if (this.link?.conn !== conn) return;
    this.link.base = envelope.wantFullSnapshot ? 0n : envelope.snapshotAck;
    if (!envelope.inputs) return;
    const newest = Number(envelope.inputs.tick);
    this.link.newest = envelope.inputs.tick;
    this.early.push(this.tickAt + ((newest - this.tick) * 1000) / this.tickRate - now);
    envelope.inputs.data.forEach((input, age) => {
      if (newest - age > this.tick && newest - age <= this.tick + 12)
        this.inputs.set(newest - age, input[0] ?? 0);
    });
  }

  private admit(socket: ServerSocket, conn: Conn, claim: wire.Hello | wire.Resume) {
    if (this.refusal || !this.admits) {
      const control = this.refusal ? { close: { reason: this.refusal } } : undefined;
      return socket.send(conn.pack({ control }, this.network.time));
    }
    if (this.link?.conn !== conn) {
      if (this.link && this.link.generation > claim.generation) return;
      this.send({ control: { close: { reason: wire.CloseReason.SUPERSEDED } } });
      if ("position" in claim) this.events.release(Number(claim.position));
      if (this.resync) this.events.release(Infinity);
      this.link = {
        socket,
        conn,
        inbox: new Inbox(this.commands.length),
        base: 0n,
        newest: 0n,
        generation: claim.generation,
      };
      conn.attach(this.events);
    }
    const welcome = {
      session: claim.session,
      generation: claim.generation,
      nextCommand: BigInt(this.commands.length + 1),
      nextMessage: BigInt(this.events.position + 1),
      resync: this.resync,
      matchId: "m",
      tickRate: this.tickRate,
      seatHoldMs: 30_000,
      node: this.owner,
      epoch: BigInt(this.epoch),
      features: this.features,
      schemaHash: this.schema ? schemaHash(this.schema) : 0,
    };
    const status = this.status();
    const answer = "position" in claim ? { resumed: welcome } : { welcome };
    this.send({ control: { ...answer, status, start: { matchId: "m", round: this.round } } });
    if (this.schema && claim.schemaHash !== welcome.schemaHash) this.sendSchema(this.schema);
  }

  /** The pieces come after the welcome, and the last comes first. */
  private sendSchema(schema: Uint8Array) {
    const count = Math.ceil(schema.length / 100);
    for (let index = count - 1; index >= 0; index--) {
      this.send({
        control: { schema: { index, count, data: schema.subarray(100 * index, 100 * index + 100) } },
      });
    }
  }

  private step() {
    this.tickAt = this.network.time;
    this.network.at(this.tickAt + 1000 / this.tickRate, () => this.step());
    const input = this.inputs.get(++this.tick);
    this.inputs.delete(this.tick);
    if (input === undefined) this.missed++;
    this.sum += input ?? 0;
    const { link } = this;
    if (!link || link.socket.closed) return;
    for (let command = this.commits && link.inbox.pop(); command; command = link.inbox.pop()) {
      this.commands.push(command);
      if (this.echoes && command.kind === wire.MessageKind.UNSPECIFIED) this.emit(command.payload);
    }
    if ((this.tick % 2 === 0 || this.tickRate < 30) && !this.asleep)
      this.sendSnapshot(link.base, link.newest);
    while (link.conn.deadline() <= this.network.time) this.send({});
  }

  private sendSnapshot(baseTick: bigint, newestInput: bigint, control?: Cargo["control"]) {
    const view = this.view?.() ?? new Map([[1, new Uint8Array(Uint32Array.of(this.tick, this.sum).buffer)]]);
    let [hash, last] = [0, 0];
    const body: number[] = [];
    for (const [id, data] of view) {
      hash = this.corruptHashes ? 0 : (hash + crc32c(data, id)) >>> 0;
      body.push(id - last, data.length + 1, ...data);
      last = id;
    }
    const [tick, epoch] = [BigInt(this.tick), BigInt(this.epoch)];
    const earlyUs = Math.round((this.early.at(-1) ?? 0) * 1000);
    this.send({
      control,
      report: { tick, newestInput, earlyUs, missedInputs: this.reportedMisses },
      snapshot: { epoch, tick, baseTick: this.view ? 0n : baseTick, hash, body: Uint8Array.from(body) },
    });
  }
}

/** A client that has yet to connect, with a log of what its app is told. */
export function setUp(settings: SettingsPatch = {}, seed = 1, transport: Transport = "websocket") {
  const network = new FakeNetwork(seed);
  if (transport === "webtransport") network.enableWebTransport();
  const match = new FakeMatch(network);
  const client = new Client(tokenFor("ws://a"), { platform: network, settings });
  const told: string[] = [];
  const events: string[] = [];
  client.on("status", ({ state, attempt, resumed }) =>
    told.push(resumed ? "resumed" : attempt ? `${state} ${attempt}` : state),
  );
  client.on("resync", () => told.push("resync"));
  client.on("event", ({ payload }) => {
    events.push(Buffer.from(payload).toString());
    told.push(`event ${events.at(-1)}`);
  });
  return { network, match, client, told, events };
}

/** A client that has been playing for a second. */
export function playing(settings: SettingsPatch = {}, seed = 1, transport: Transport = "websocket") {
  const all = setUp(settings, seed, transport);
  void all.client.connect();
  all.client.setInput(Uint8Array.of(0));
  all.network.run(1000);
  all.told.length = 0;
  return all;
}

export function text(value: string) {
  return new TextEncoder().encode(value);
}
