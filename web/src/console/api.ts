import {
  create,
  type DescMessage,
  type DescMethodUnary,
  fromJsonString,
  type MessageInitShape,
  type MessageShape,
  toJsonString,
} from "@bufbuild/protobuf";

/** Above the API's own time-out, so that its reason comes first. */
const timeoutMs = 7000;

/** A call that failed. `code` is Connect's, such as "not_found", or "no_answer". The message is for the operator. */
export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export function hasCode(error: unknown, ...codes: string[]): boolean {
  return error instanceof ApiError && codes.includes(error.code);
}

/** The control API of the node that served this page, as JSON. */
export class Api {
  private readonly authorization: string;

  constructor(key: string) {
    // A header holds bytes. Whatever was pasted must reach the node, which then takes it or refuses it.
    const bytes = new TextEncoder().encode(key.replace(/\p{Cc}/gu, " "));
    this.authorization = `Bearer ${Array.from(bytes, (byte) => String.fromCharCode(byte)).join("")}`;
  }

  async call<In extends DescMessage, Out extends DescMessage>(
    method: DescMethodUnary<In, Out>,
    request: MessageInitShape<In>,
  ): Promise<MessageShape<Out>> {
    const body = toJsonString(method.input, create(method.input, request));
    try {
      // Relative, so that the console also works behind a proxy that adds a prefix.
      const response = await fetch(`../${method.parent.typeName}/${method.name}`, {
        method: "POST",
        headers: { "Content-Type": "application/json", Authorization: this.authorization },
        body,
        signal: AbortSignal.timeout(timeoutMs),
      });
      if (!response.ok) throw await refusalOf(response);
      return fromJsonString(method.output, await response.text(), { ignoreUnknownFields: true });
    } catch (error) {
      throw error instanceof ApiError ? error : new ApiError("no_answer", "this node does not answer");
    }
  }
}

async function refusalOf(response: Response): Promise<ApiError> {
  const { code, message = "" }: { code?: string; message?: string } = await response.json().catch(() => ({}));
  if (code === undefined) {
    if (response.status === 404) return new ApiError("unimplemented", "this node does not know the call");
    return new ApiError("no_answer", `this node does not answer (HTTP ${response.status})`);
  }
  if (code === "unavailable" && message.includes("etcd")) return new ApiError(code, "etcd does not answer");
  // A message may begin with the name of a request's field, which means nothing here.
  return new ApiError(code, message.replace(/^(matchId|name): /, ""));
}
