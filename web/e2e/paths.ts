// Bad paths to a node, on loopback. Each ends with its test.
import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { type AddressInfo, connect, createServer } from "node:net";
import { onTestFinished } from "vitest";

const host = "127.0.0.1";

function withPort(url: string, { port }: AddressInfo): string {
  return Object.assign(new URL(url), { port }).href;
}

/** Passes on the UDP payloads that are at most `mtu` bytes, and silently drops the rest. */
export async function udpPath(url: string) {
  const front = createSocket("udp4");
  const backs = new Map<number, Socket>();
  await once(front.bind(0, host), "listening");
  const path = { url: withPort(url, front.address()), mtu: Infinity, dropped: 0 };
  const pass = (data: Buffer, from: Socket, port: number) => {
    if (data.length <= path.mtu) from.send(data, port, host);
    else path.dropped++;
  };
  front.on("message", (data, { port }) => {
    const back = backs.get(port) ?? createSocket("udp4").on("message", (reply) => pass(reply, front, port));
    if (!backs.has(port)) backs.set(port, back.bind(0, host));
    pass(data, back, Number(new URL(url).port));
  });
  onTestFinished(() => {
    for (const socket of [front, ...backs.values()]) socket.close();
  });
  return path;
}

/** Takes the first TCP connection and never answers it. The rest are passed on. */
export async function hangingPath(url: string) {
  let connections = 0;
  const server = createServer((front) => {
    front.on("error", () => front.destroy());
    if (connections++ === 0) return void front.resume();
    const back = connect(Number(new URL(url).port), host).on("error", () => front.destroy());
    front.pipe(back).pipe(front);
  });
  await once(server.listen(0, host), "listening");
  onTestFinished(() => void server.close());
  return withPort(url, server.address() as AddressInfo);
}
