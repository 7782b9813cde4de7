import { fromBinary } from "@bufbuild/protobuf";
import { base64Decode } from "@bufbuild/protobuf/wire";
import { RallyError } from "./errors.js";
import { TokenSchema } from "./gen/rally/wire/v1/token_pb.js";

const prefix = "rally1.";
const maxKnown = 16;

/** The WebSocket URLs at which the match may be found. */
export class Endpoints {
  /** Most promising first. */
  private urls: string[] = [];

  /** Learns the URLs in a token, and returns an error if it is no use. */
  readToken(token: string): RallyError | undefined {
    try {
      if (!token.startsWith(prefix)) return new RallyError("badToken", `it must start with ${prefix}`);
      const { endpoints } = fromBinary(TokenSchema, base64Decode(token.slice(prefix.length)));
      for (const { ws } of endpoints.reverse()) this.prefer(ws);
    } catch {
      return new RallyError("badToken");
    }
    return this.urls.length > 0
      ? undefined
      : new RallyError("unreachable", "the token names no WebSocket URL");
  }

  prefer(url: string | undefined): void {
    if (url) this.urls = [url, ...this.urls.filter((known) => known !== url)].slice(0, maxKnown);
  }

  /** Every other attempt goes to the first choice, since a standby takes a moment to win its match. */
  pick(attempt: number): string {
    const [first = "", ...rest] = this.urls;
    return attempt % 2 === 1 ? first : (rest[(attempt / 2 - 1) % rest.length] ?? first);
  }
}
