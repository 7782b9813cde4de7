// Runs once before the end-to-end tests. E2E_RALLY may name a binary that is already built, with rally-mine beside it.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export default function setup() {
  if (process.env.E2E_RALLY) return;
  const folder = mkdtempSync(join(tmpdir(), "rally-binary-"));
  process.env.E2E_RALLY = join(folder, "rally");
  execFileSync("go", ["build", "-o", folder, "./cmd/rally", "./e2e/mine/rally-mine"], { stdio: "inherit" });
  return () => rmSync(folder, { recursive: true });
}
