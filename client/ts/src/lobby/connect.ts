// One call to one node, in the Connect protocol's JSON: https://connectrpc.com/docs/protocol/
import { getTextEncoding } from "@bufbuild/protobuf/wire";
import type { Platform } from "../platform.js";
import type { Signal } from "../requests.js";
import { errorOf, LobbyError, type Refusal } from "./error.js";
import { type Response, web } from "./web.js";

/** Above the lobby's own time-out, so that its answer comes first. */
const answerMs = 6000;
/** How long a stream may say nothing. The lobby speaks every 10 s. */
const silenceMs = 15_000;
/** A frame of a stream begins with a byte of flags, and its length in four. */
const headerSize = 5;
const endOfStream = 2;
const maxFrame = 64 << 10;

export interface Call<Reply> {
  readonly method: string;
  readonly request: object;
  readonly signal?: Signal | undefined;
  /** Makes the call a stream. It is given each message, and says whether that is the reply. */
  readonly isLast?: (message: Reply) => boolean;
}

interface Ending {
  error?: Refusal;
  metadata?: Record<string, string[]>;
}

/** Rejects with a LobbyError. After `unreachable`, another try may work. */
export async function post<Reply>(
  url: string,
  session: string,
  { method, request, signal, isLast }: Call<Reply>,
  platform: Platform,
): Promise<Reply> {
  if (signal?.aborted) throw new LobbyError("aborted");
  const attempt = new web.AbortController();
  const abort = () => attempt.abort();
  let cancelTimeout = platform.after(answerMs, abort);
  signal?.addEventListener("abort", abort);
  try {
    const json = JSON.stringify(request);
    const response = await web.fetch(`${url}rally.v1.LobbyService/${method}`, {
      method: "POST",
      headers: {
        "Content-Type": isLast ? "application/connect+json" : "application/json",
        ...(session && { Authorization: `Bearer ${session}` }),
      },
      body: isLast ? frame(json) : json,
      signal: attempt.signal,
    });
    if (!response.ok) throw await refusalOf(response);
    if (!isLast) return JSON.parse(await response.text());
    return await readStream(response, (message: Reply) => {
      cancelTimeout();
      cancelTimeout = platform.after(silenceMs, abort);
      return isLast(message);
    });
  } catch (error) {
    if (signal?.aborted) throw new LobbyError("aborted");
    if (error instanceof LobbyError) throw error;
    // A web server that has no lobby behind it may answer any path with a page.
    throw new LobbyError(error instanceof SyntaxError ? "noLobby" : "unreachable", "", String(error));
  } finally {
    cancelTimeout();
    signal?.removeEventListener("abort", abort);
    abort();
  }
}

async function refusalOf(response: Response): Promise<LobbyError> {
  const { status, headers } = response;
  const text = await response.text();
  if (text.startsWith('{"code":')) return errorOf(JSON.parse(text), headers.has("Retry-After"));
  // It is a proxy's answer.
  const code = status === 429 ? "tooFast" : status >= 500 && status !== 501 ? "unreachable" : "noLobby";
  return new LobbyError(code, "", `HTTP ${status}`);
}

function frame(json: string): Uint8Array {
  const message = getTextEncoding().encodeUtf8(json);
  const framed = new Uint8Array(headerSize + message.length);
  new DataView(framed.buffer).setUint32(1, message.length);
  framed.set(message, headerSize);
  return framed;
}

async function readStream<Reply>(response: Response, isLast: (message: Reply) => boolean): Promise<Reply> {
  const reader = response.body.getReader();
  let unread = new Uint8Array();
  const take = async (count: number) => {
    while (unread.length < count) {
      const { value } = await reader.read();
      if (!value) throw new Error("the search broke off");
      const longer = new Uint8Array(unread.length + value.length);
      longer.set(unread);
      longer.set(value, unread.length);
      unread = longer;
    }
    const taken = unread.slice(0, count);
    unread = unread.subarray(count);
    return taken;
  };
  for (;;) {
    const header = new DataView((await take(headerSize)).buffer);
    if (header.getUint32(1) > maxFrame) throw new LobbyError("noLobby", "", "an oversized frame");
    const message = JSON.parse(getTextEncoding().decodeUtf8(await take(header.getUint32(1))));
    if (header.getUint8(0) & endOfStream) {
      const { error = {}, metadata = {} }: Ending = message;
      throw errorOf(error, "Retry-After" in metadata);
    }
    if (isLast(message)) return message;
  }
}
