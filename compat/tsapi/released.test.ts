import { execFileSync } from "node:child_process";
import { resolve } from "node:path";
import { expect, test } from "vitest";
import { findBreaks } from "./breaks.js";

const entry = "client/ts/src/index.ts";

test("a program that compiled against the released client still compiles", () => {
  const released = execFileSync("bash", ["compat/released.sh"], { encoding: "utf8" }).trim();
  expect(findBreaks(resolve(released, entry), resolve(entry))).toEqual([]);
});
