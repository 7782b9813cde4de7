import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { createProxyServer } from "httpxy";

const prefix = "/studio/games/";

export type TlsProxy = Awaited<ReturnType<typeof startProxy>>;

/**
 * A studio's ingress, on loopback: it ends TLS, strips a path prefix, and passes on calls, streams and
 * WebSockets. Its certificate is self-signed, so open pages with `ignoreHTTPSErrors`.
 */
export async function startProxy() {
  const request =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1 -keyout -";
  const pem = execFileSync("openssl", request.split(" "), { stdio: "pipe" });
  const proxy = createProxyServer({ xfwd: true });
  const server = createServer({ key: pem, cert: pem });
  const sockets = new Set<Socket>();
  const strays: string[] = [];
  let target = "";

  /** Strips the prefix, and says whether the request had it. */
  function admit(request: { url?: string }): boolean {
    const { url = "" } = request;
    if (url.startsWith(prefix)) request.url = url.slice(prefix.length - 1);
    else strays.push(url);
    return url.startsWith(prefix);
  }
  server.on("connection", (socket: Socket) => sockets.add(socket.on("close", () => sockets.delete(socket))));
  server.on("request", (request, response) => {
    if (!admit(request)) return void response.writeHead(404).end();
    proxy.web(request, response, { target }).catch(() => {
      if (response.headersSent) response.destroy();
      else response.writeHead(502).end("Bad Gateway");
    });
  });
  server.on("upgrade", (request, socket: Socket, head) => {
    if (!admit(request)) return void socket.destroy();
    proxy.ws(request, socket, { target }, head).catch(() => socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    /** Ends in a slash. */
    url: `https://127.0.0.1:${(server.address() as AddressInfo).port}${prefix}`,
    /** The paths that were asked for outside the prefix. */
    strays,
    forwardTo(url: string) {
      target = url;
    },
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
