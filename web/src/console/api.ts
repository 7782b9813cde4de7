import {
  create,
  type DescMessage,
  type DescMethodUnary,
  fromJsonString,
  type MessageInitShape,
  type MessageShape,
  toJsonString,
} from "@bufbuild/protobuf";

const timeoutMs = 5000;

/** A call that the API answered with an error. `code` is Connect's, such as "not_found". */
export class ApiError extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

/** The control API of the node that served this page, as JSON. */
export class Api {
  constructor(private readonly key: string) {}

  async call<In extends DescMessage, Out extends DescMessage>(
    method: DescMethodUnary<In, Out>,
    request: MessageInitShape<In>,
  ): Promise<MessageShape<Out>> {
    // Relative, so that the console also works behind a proxy that adds a prefix.
    const response = await fetch(`../${method.parent.typeName}/${method.name}`, {
      method: "POST",
      headers: { "Content-Type": "application/json", Authorization: `Bearer ${this.key}` },
      body: toJsonString(method.input, create(method.input, request)),
      signal: AbortSignal.timeout(timeoutMs),
    });
    if (!response.ok) {
      const body: { code?: string; message?: string } = await response.json().catch(() => ({}));
      throw new ApiError(body.code ?? "unknown", body.message ?? `HTTP ${response.status}`);
    }
    return fromJsonString(method.output, await response.text(), { ignoreUnknownFields: true });
  }
}
