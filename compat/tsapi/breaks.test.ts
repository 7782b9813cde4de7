import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findBreaks } from "./breaks.js";

const released = `
  export type State = "idle" | "closed";
  export interface Status { state: State; attempt: number }
  export interface Updates { status: Status; events: readonly { tick: number }[] }
  export interface Platform { now(): number; open(url: string): void }
  export interface Options { platform?: Platform; retries?: number }
  declare class Client {
    private secret: string;
    /** @internal */
    session: number;
    constructor(token: string, options?: Options);
    send(command: Uint8Array | string): void;
    on<Kind extends keyof Updates>(kind: Kind, listener: (update: Updates[Kind]) => void): void;
  }
  export { Client };
  export declare class Predictor<S> { constructor(client: Client); predict(): S }`;

function breaksAfter(from: string, to: string): string[] {
  expect(released).toContain(from);
  const folder = mkdtempSync(join(tmpdir(), "rally-types-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "was.ts"), released);
  writeFileSync(join(folder, "is.ts"), released.replace(from, to));
  return findBreaks(join(folder, "was.ts"), join(folder, "is.ts"));
}

test.each([
  ["export { Client }", "export { Client }; export const extra = 1"],
  ['"closed"', '"closed" | "paused"'],
  ["attempt: number", "attempt: number; reason: string"],
  ["status: Status", "status: Status; round: number"],
  ["retries?: number", "retries?: number | string; delay?: number"],
  ["now(): number", "now(): number; random?(): number"],
  ["open(url: string)", "open(url: string, attempt: number)"],
  ["| string): void", "| string | number, urgent?: boolean): number; close(): void"],
  ["private secret: string", "private other: number"],
  ["session: number", "other: string"],
  ["Predictor<S>", "Predictor<S, Input = string>"],
])("%s may become %s", (from, to) => {
  expect(breaksAfter(from, to)).toEqual([]);
});

test.each([
  ["export type State", "type State", "State: removed"],
  ["export { Client }", "export type { Client }", "Client: removed"],
  [' | "closed"', "", "State: changed"],
  ["attempt: number", "attempt?: number", "Status.attempt: changed"],
  ["attempt: number", "readonly attempt: number", "Status.attempt: became read-only"],
  ["{ tick: number }", "{ tick: bigint }", "Updates.events.tick: changed"],
  ["; retries?: number", "", "Options.retries: removed"],
  ["retries?: number", "retries: number", "Options.retries: an app must supply it"],
  ["now(): number", "now(): number; random(): number", "Platform.random: an app must supply it"],
  ["open(url: string)", "open(url: string | number)", "Platform.open(url): changed"],
  ["url: string): void", "url: string): boolean", "Platform.open(): changed"],
  ["Uint8Array | string", "string", "Client.send(command): changed"],
  ["send(", "private send(", "Client.send: removed"],
  ["options?: Options", "options: Options", "new Client: needs more arguments"],
  [", options?: Options", "", "new Client(options): removed"],
  ["constructor(token", "private constructor(token", "new Client: cannot be called"],
  ["extends keyof Updates", 'extends "status"', "Client.on(kind): changed"],
  ["Predictor<S>", "Predictor<S, Input>", "Predictor: its type parameters changed"],
])("%s must not become %s", (from, to, message) => {
  expect(breaksAfter(from, to).join("\n")).toContain(message);
});
