import { base64Decode } from "@bufbuild/protobuf/wire";
import { decode } from "../codec.js";
import { RallyError } from "../errors.js";
import { type Address, AddressKind } from "../gen/rally/wire/v1/token_pb.js";
import { TokenTable } from "../gen/tables.js";
import type { Transport } from "../updates.js";
import { sameBytes } from "../wire.js";

const prefix = "rally1.";
const maxKnown = 16;

/** One way to reach a node. */
export interface Target {
  readonly url: string;
  /** Its certificate is self-made, and known by its hash. */
  readonly pinned?: boolean;
}

/** The ways to reach one node, or a load balancer, that this platform can use. */
export type Endpoint = { readonly [Kind in Transport]?: Target };

/** As tokens, redirects and routes give them. */
interface Addresses {
  readonly ws?: string;
  readonly addresses?: readonly Address[];
}

const isLoopback = (url: string) => /^\w+:\/\/(localhost|127(\.\d+){3}|\[::1\])([:/]|$)/.test(url);
const nameOf = ({ websocket, webtransport }: Endpoint) => `${websocket?.url} ${webtransport?.url}`;

/** Where the match may be found. */
export class Endpoints {
  /** The newest list of the certificates that a pinned target may present. It holds for every node. */
  hashes: readonly Uint8Array[] = [];
  /** Most promising first. */
  private known: Endpoint[] = [];
  /** A node at one of these passes the link on to the owner, and never redirects. */
  private readonly relays: string[];
  /** What is known of the nodes' own URLs: one has answered, or only a relay has. */
  private way: "unknown" | "direct" | "relayed" = "unknown";

  constructor(
    relays: readonly string[] = [],
    private readonly hasWebTransport = false,
  ) {
    this.relays = relays.map((url) => `${url.replace(/^http/, "ws")}${url.includes("?") ? "&" : "?"}relay`);
  }

  /** Learns the addresses in a token, and returns an error if it is no use. */
  readToken(token: string): RallyError | undefined {
    try {
      if (!token.startsWith(prefix)) return new RallyError("badToken", `it must start with ${prefix}`);
      const bytes = base64Decode(token.slice(prefix.length));
      const { endpoints, sealed, certificateHashes } = decode(TokenTable, bytes);
      // Stray text may well decode, as fields that are unknown. With an endpoint, the node is left to judge it.
      if (endpoints.length + sealed.length === 0) return new RallyError("badToken");
      this.hashes = certificateHashes;
      for (const addresses of endpoints.reverse()) this.prefer(this.read(addresses));
    } catch {
      return new RallyError("badToken");
    }
    return this.known.length + this.relays.length > 0
      ? undefined
      : new RallyError("unreachable", "the token names no WebSocket URL");
  }

  /** Reports whether the list is new. An empty one says nothing. */
  learnHashes(hashes: readonly Uint8Array[]): boolean {
    const isNew = hashes.some((hash) => !this.hashes.some((known) => sameBytes(known, hash)));
    if (hashes.length > 0) this.hashes = hashes;
    return isNew;
  }

  /** Leaves out what is of no use here. */
  read({ ws, addresses = [] }: Addresses = {}): Endpoint {
    const offered = this.hasWebTransport ? addresses : [];
    const fast = offered.find(({ kind }) => kind === AddressKind.WEBTRANSPORT);
    const target = (url?: string, pinned?: boolean) =>
      url && !this.isOutOfReach(url) ? { url, pinned } : undefined;
    return { websocket: target(ws), webtransport: target(fast?.address, fast?.pinned) };
  }

  prefer(endpoint: Endpoint): void {
    const url = (endpoint.websocket ?? endpoint.webtransport)?.url;
    if (!url || this.relays.includes(url)) return;
    const others = this.known.filter((known) => nameOf(known) !== nameOf(endpoint));
    this.known = [endpoint, ...others].slice(0, maxKnown);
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
  pick(attempt: number): Endpoint {
    const [first = {}, ...rest] = this.inOrder();
    return attempt % 2 === 1 ? first : (rest[(attempt / 2 - 1) % rest.length] ?? first);
  }

  private inOrder(): Endpoint[] {
    const { known, relays, way } = this;
    const ahead = { relayed: 0, unknown: 1, direct: known.length }[way];
    return [
      ...known.slice(0, ahead),
      ...relays.map((url) => ({ websocket: { url } })),
      ...known.slice(ahead),
    ];
  }

  /** A remote cluster's loopback is not ours, and a browser would ask the player before it let the page try. */
  private isOutOfReach(url: string): boolean {
    return isLoopback(url) && this.relays.length > 0 && !this.relays.some(isLoopback);
  }
}
