import { fromBinary } from "@bufbuild/protobuf";
import { base64Decode } from "@bufbuild/protobuf/wire";
import { RallyError } from "./errors.js";
import { TokenSchema } from "./gen/rally/wire/v1/token_pb.js";

const prefix = "rally1.";
const maxKnown = 16;

const isLoopback = (url: string) => /^wss?:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/.test(url);

/** The WebSocket URLs at which the match may be found. */
export class Endpoints {
  /** Most promising first. */
  private urls: string[] = [];
  /** A node at one of these passes the link on to the owner, and never redirects. */
  private readonly relays: string[];
  /** What is known of the nodes' own URLs: one has answered, or only a relay has. */
  private way: "unknown" | "direct" | "relayed" = "unknown";

  constructor(relays: readonly string[] = []) {
    this.relays = relays.map((url) => `${url.replace(/^http/, "ws")}${url.includes("?") ? "&" : "?"}relay`);
  }

  /** Learns the URLs in a token, and returns an error if it is no use. */
  readToken(token: string): RallyError | undefined {
    try {
      if (!token.startsWith(prefix)) return new RallyError("badToken", `it must start with ${prefix}`);
      const { endpoints } = fromBinary(TokenSchema, base64Decode(token.slice(prefix.length)));
      for (const { ws } of endpoints.reverse()) this.prefer(ws);
    } catch {
      return new RallyError("badToken");
    }
    return this.urls.length + this.relays.length > 0
      ? undefined
      : new RallyError("unreachable", "the token names no WebSocket URL");
  }

  prefer(url: string | undefined): void {
    if (!url || this.relays.includes(url) || this.isOutOfReach(url)) return;
    this.urls = [url, ...this.urls.filter((known) => known !== url)].slice(0, maxKnown);
  }

  answered(url: string): void {
    if (!this.relays.includes(url)) this.way = "direct";
    else if (this.way === "unknown") this.way = "relayed";
  }

  /** Whether a URL may lead to some other cluster, while a relay is sure to lead to this one. */
  isDoubtful(url: string): boolean {
    return this.relays.length > 0 && !this.relays.includes(url) && this.way !== "direct";
  }

  /** Every other attempt goes to the first choice, since a standby takes a moment to win its match. */
  pick(attempt: number): string {
    const [first = "", ...rest] = this.inOrder();
    return attempt % 2 === 1 ? first : (rest[(attempt / 2 - 1) % rest.length] ?? first);
  }

  private inOrder(): string[] {
    const { urls, relays, way } = this;
    const ahead = { relayed: 0, unknown: 1, direct: urls.length }[way];
    return [...urls.slice(0, ahead), ...relays, ...urls.slice(ahead)];
  }

  /** A remote cluster's loopback is not ours, and a browser would ask the player before it let the page try. */
  private isOutOfReach(url: string): boolean {
    return isLoopback(url) && this.relays.length > 0 && !this.relays.some(isLoopback);
  }
}
