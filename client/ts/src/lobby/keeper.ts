import type { Platform } from "../platform.js";
import { type SessionStore, web } from "./web.js";

const tabKey = "rally.tab";
/** How long the page before a reload may take to let go of the tab's name. */
const lockWaitMs = 1000;

let tabName: Promise<string> | undefined;

export const randomText = (platform: Platform): string =>
  [0, 1, 2].map(() => platform.random().toString(36).slice(2)).join("");

/** Storage may be missing, full or forbidden. The player then lasts as long as the page. */
function quietly<T>(use: () => T): T | undefined {
  try {
    return use();
  } catch {
    return undefined;
  }
}

/** Holds a lock for as long as the page lives. It is false only if another page has it. */
function hold(name: string, platform: Platform): Promise<boolean> {
  return new Promise((resolve) => {
    const locks = web.navigator?.locks;
    if (!locks) return resolve(true);
    const waiting = new web.AbortController();
    const cancel = platform.after(lockWaitMs, () => waiting.abort());
    const held = () => {
      cancel();
      resolve(true);
      return new Promise<never>(() => {});
    };
    locks.request(name, { signal: waiting.signal }, held).catch(() => resolve(!waiting.signal.aborted));
  });
}

/** A tab's name outlives a reload. A duplicated tab starts with a copy of the storage, but finds the name taken. */
async function nameTab(platform: Platform): Promise<string> {
  const inherited = quietly(() => web.sessionStorage?.getItem(tabKey));
  if (inherited && (await hold(inherited, platform))) return inherited;
  const name = `${tabKey}.${randomText(platform)}`;
  quietly(() => web.sessionStorage?.setItem(tabKey, name));
  await hold(name, platform);
  return name;
}

/** Keeps a guest's session: in the app's storage, or else for this tab alone. */
export class Keeper {
  constructor(
    private readonly url: string,
    private readonly storage: SessionStore | undefined,
    private readonly platform: Platform,
  ) {}

  async read(): Promise<string> {
    const key = await this.key();
    const kept = quietly(() => (this.storage ?? web.sessionStorage)?.getItem(key)) ?? "";
    // Whatever else is there could not even go in a header.
    return /^[\w.-]{1,8192}$/.test(kept) ? kept : "";
  }

  async write(session: string): Promise<void> {
    const key = await this.key();
    quietly(() => (this.storage ?? web.sessionStorage)?.setItem(key, session));
  }

  private async key(): Promise<string> {
    if (this.storage) return `rally.session ${this.url}`;
    tabName ??= nameTab(this.platform);
    return `${await tabName} ${this.url}`;
  }
}
