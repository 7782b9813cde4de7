import { openWebTransport, type WebTransportClass } from "./web-transport.js";

/** An open or opening connection that carries binary messages. */
export interface Socket {
  send(data: Uint8Array): void;
  close(): void;
}

/** What a socket reports. Call these from the event loop, never from within `Platform.open`. */
export interface SocketEvents {
  open(): void;
  message(data: Uint8Array): void;
  /** The socket closed, failed or could not connect. */
  close(): void;
}

/** All that the client needs from its surroundings. */
export interface Platform {
  /** Starts to open a WebSocket. Throwing counts as a failed attempt. */
  open(url: string, events: SocketEvents): Socket;
  /**
   * The same for a WebTransport session, where the runtime has those. Given hashes, it accepts a certificate with one
   * of them. The first message each way travels on a stream, and the rest as datagrams.
   */
  openWebTransport?(url: string, events: SocketEvents, certificateHashes: readonly Uint8Array[]): Socket;
  /** Milliseconds on a clock that never goes back. */
  now(): number;
  /** Runs an action after a delay, and returns a function that cancels it. */
  after(ms: number, action: () => void): () => void;
  /** A number from 0 up to 1. It need not be secret. */
  random(): number;
}

/** A WebSocket class, such as a browser's or that of the `ws` package. */
export type WebSocketClass = new (
  url: string,
) => {
  binaryType: string;
  send(data: Uint8Array<ArrayBuffer>): void;
  close(): void;
};

interface WebSocketHandlers {
  onopen(): void;
  onmessage(event: { data: unknown }): void;
  onclose(): void;
  onerror(): void;
}

interface Globals {
  WebSocket?: WebSocketClass;
  WebTransport?: WebTransportClass;
  performance?: { now(): number };
  setTimeout(action: () => void, ms: number): unknown;
  clearTimeout(timer: unknown): void;
}

/**
 * The platform of a browser, or of any runtime with the same globals. Node 20 must pass a WebSocket class.
 * A platform that is given one uses nothing else.
 */
export function webPlatform(webSocket?: WebSocketClass): Platform {
  const globals = globalThis as unknown as Globals;
  const WebSocket = webSocket ?? globals.WebSocket;
  if (!WebSocket) throw new Error("this runtime has no WebSocket: pass a class to webPlatform");
  const WebTransport = webSocket ? undefined : globals.WebTransport;
  const clock = globals.performance ?? Date;
  return {
    open(url, events) {
      const socket = new WebSocket(url);
      const handlers: WebSocketHandlers = {
        onopen: events.open,
        // A text frame becomes an empty one, which is as malformed.
        onmessage: ({ data }) =>
          events.message(new Uint8Array(typeof data === "string" ? [] : (data as ArrayBuffer))),
        onclose: events.close,
        onerror: events.close,
      };
      Object.assign(socket, { binaryType: "arraybuffer" }, handlers);
      return { send: (data) => socket.send(data as Uint8Array<ArrayBuffer>), close: () => socket.close() };
    },
    openWebTransport:
      WebTransport && ((url, events, hashes) => openWebTransport(WebTransport, url, hashes, events)),
    now: () => clock.now(),
    after(ms, action) {
      const timer = globals.setTimeout(action, Math.ceil(ms));
      return () => globals.clearTimeout(timer);
    },
    random: Math.random,
  };
}
