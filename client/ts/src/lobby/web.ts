// The few globals of a browser that the lobby uses. The client is compiled without the DOM's types.
import type { Signal } from "../requests.js";

/** Where a guest's session is kept, such as `localStorage`. */
export interface SessionStore {
  getItem(key: string): string | null | undefined;
  setItem(key: string, value: string): void;
}

/** @internal */
export interface Response {
  readonly ok: boolean;
  readonly status: number;
  readonly headers: { has(name: string): boolean };
  readonly body: { getReader(): { read(): Promise<{ value?: Uint8Array }> } };
  text(): Promise<string>;
}

interface Web {
  fetch(
    url: string,
    request: { method: string; headers: Record<string, string>; body: string | Uint8Array; signal: Signal },
  ): Promise<Response>;
  AbortController: new () => { signal: Signal; abort(): void };
  URL: new (url: string, base?: string) => { origin: string; pathname: string };
  location?: { href: string };
  sessionStorage?: SessionStore;
  navigator?: {
    locks?: {
      request(name: string, options: { signal: Signal }, hold: () => Promise<never>): Promise<never>;
    };
  };
  addEventListener?(type: "pagehide", listener: () => void): void;
  removeEventListener?(type: "pagehide", listener: () => void): void;
}

/** @internal */
export const web = globalThis as unknown as Web;
