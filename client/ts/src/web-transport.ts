// A browser's WebTransport session as a Socket. docs/transport.md has the mapping.
import type { Socket, SocketEvents } from "./platform.js";
import { concat } from "./wire.js";

/** The datagrams that may wait in each direction. Chromium's default of 1 would lose most of any burst. */
const maxWaiting = 512;
/** Stands for an empty envelope, since browsers send no empty datagram. */
const emptyEnvelope = Uint8Array.of(0);

interface Readable {
  getReader(): { read(): Promise<{ value?: Uint8Array }> };
}

interface Writer {
  readonly desiredSize: number | null;
  write(data: Uint8Array): Promise<void>;
}

interface Writable {
  getWriter(): Writer;
}

/** @internal */
export type WebTransportClass = new (
  url: string,
  options: { serverCertificateHashes?: { algorithm: string; value: Uint8Array }[] },
) => {
  readonly ready: Promise<void>;
  readonly closed: Promise<unknown>;
  /** The standard has replaced `writable`, which is all that some browsers have. */
  readonly datagrams: { readable: Readable; writable: Writable; createWritable?(): Writable };
  createBidirectionalStream(): Promise<{ readable: Readable; writable: Writable }>;
  close(): void;
};

/** @internal */
export function openWebTransport(
  WebTransport: WebTransportClass,
  url: string,
  hashes: readonly Uint8Array[],
  events: SocketEvents,
): Socket {
  const serverCertificateHashes = hashes.map((value) => ({ algorithm: "sha-256", value }));
  const session = new WebTransport(url, hashes.length > 0 ? { serverCertificateHashes } : {});
  let send: Socket["send"] = () => {};

  async function run(): Promise<void> {
    await session.ready;
    const stream = await session.createBidirectionalStream();
    send = (open) =>
      write(stream.writable.getWriter(), concat([Uint8Array.of(open.length >> 8, open.length), open]));
    events.open();
    const reply = await readFrame(stream.readable);

    const datagrams = Object.assign(session.datagrams, {
      incomingHighWaterMark: maxWaiting,
      outgoingHighWaterMark: maxWaiting,
      incomingMaxBufferedDatagrams: maxWaiting,
      outgoingMaxBufferedDatagrams: maxWaiting,
    });
    const writer = (datagrams.createWritable?.() ?? datagrams.writable).getWriter();
    send = (envelope) => write(writer, envelope.length > 0 ? envelope : emptyEnvelope);
    events.message(reply);
    for (const reader = datagrams.readable.getReader(); ; ) {
      const { value } = await reader.read();
      if (!value) return;
      events.message(value.length === 1 && value[0] === 0 ? new Uint8Array() : value);
    }
  }

  session.closed.then(events.close, events.close);
  run().then(events.close, events.close);
  return { send: (data) => send(data), close: () => session.close() };
}

/** What finds the queue full is lost, as on the network. A session that fails says so through `closed`. */
function write(writer: Writer, data: Uint8Array): void {
  if ((writer.desiredSize ?? 0) > -maxWaiting) writer.write(data).catch(() => {});
}

/** Reads a length of two bytes, and then so many more. */
async function readFrame(stream: Readable): Promise<Uint8Array> {
  const reader = stream.getReader();
  for (let bytes: Uint8Array = new Uint8Array(); ; ) {
    const { value } = await reader.read();
    if (!value) throw new Error("the stream broke off");
    bytes = concat([bytes, value]);
    const end = 2 + ((bytes[0] ?? 0) << 8) + (bytes[1] ?? 0);
    if (bytes.length >= end) return bytes.subarray(2, end);
  }
}
