import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, firefox } from "playwright-core";
import { describe } from "vitest";

const programs = {
  Chromium: ["chromium", "chromium-browser", "google-chrome"],
  Firefox: ["firefox-esr", "firefox"],
};

export type BrowserName = keyof typeof programs;

/** The path that CHROMIUM or FIREFOX gives, or else the one on the PATH. */
function find(name: BrowserName): string | undefined {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const paths = programs[name].flatMap((program) => folders.map((folder) => join(folder, program)));
  return process.env[name.toUpperCase()] ?? paths.find(existsSync);
}

export function launch(name: BrowserName = "Chromium"): Promise<Browser> {
  const executablePath = find(name);
  if (!executablePath) {
    throw new Error(`no ${name} was found: install it, or set ${name.toUpperCase()} to its path`);
  }
  // This channel drives a stock Firefox, by WebDriver BiDi. Playwright is held at 1.64, since later
  // versions send a command that Debian's Firefox lacks.
  if (name === "Firefox") return firefox.launch({ executablePath, channel: "moz-firefox" });
  const quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({
    executablePath,
    args: ["--disable-gpu", "--disable-quic", "--no-first-run", ...quiet],
  });
}

/** Declares tests that need a browser. Without it they are skipped, but in CI they fail. */
export function describeIn(name: BrowserName, tests: () => void): void {
  const skipped = !find(name) && !process.env.CI;
  if (skipped) console.warn(`SKIPPED the tests in ${name}: it is not installed`);
  describe.skipIf(skipped)(`in ${name}`, tests);
}
