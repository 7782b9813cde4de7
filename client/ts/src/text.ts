// Mini-game runtimes lack TextEncoder and TextDecoder, which the protobuf library needs as soon as
// a generated file loads. So this module must be imported before any of those.
import { configureTextEncoding } from "@bufbuild/protobuf/wire";

function encodeUtf8(text: string): Uint8Array<ArrayBuffer> {
  const bytes = encodeURIComponent(text).match(/%..|./g) ?? [];
  return Uint8Array.from(bytes, (byte) =>
    byte.length > 1 ? parseInt(byte.slice(1), 16) : byte.charCodeAt(0),
  );
}

function decodeUtf8(bytes: Uint8Array): string {
  return decodeURIComponent(Array.from(bytes, (byte) => `%${byte.toString(16).padStart(2, "0")}`).join(""));
}

if (!("TextEncoder" in globalThis && "TextDecoder" in globalThis)) {
  configureTextEncoding({ encodeUtf8, decodeUtf8, checkUtf8: () => true });
}
