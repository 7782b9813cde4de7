// What the tests of the pages share. Set SCREENSHOTS to a folder to keep pictures.
import { join } from "node:path";
import type { Browser, BrowserContext, Page } from "playwright-core";
import { expect } from "vitest";

/** Firefox counts as the page's errors a socket that fails to open, and the style that a screenshot adds. */
export const firefoxNotes = /connection to (the server at )?wss?:|blocked an inline style/;

/** Tabs of one browser profile. An uncaught error in any, or a fetch from elsewhere, goes into `problems`. */
export async function newWindow(
  browser: Browser,
  problems: string[],
  phone = false,
): Promise<BrowserContext> {
  const window = await browser.newContext({
    ignoreHTTPSErrors: true,
    viewport: phone ? { width: 390, height: 720 } : { width: 1366, height: 625 },
    hasTouch: phone,
  });
  window.setDefaultTimeout(60_000);
  window.on("weberror", (event) => {
    const { message, stack } = event.error();
    if (!firefoxNotes.test(message)) problems.push(`${message}\n${stack}`);
  });
  window.on("request", (request) => {
    if (!/^(\w+:\/\/127\.0\.0\.1:|data:)/.test(request.url())) problems.push(`fetched ${request.url()}`);
  });
  return window;
}

/** Makes a window that of a browser which has only WebSocket. */
export async function withoutWebTransport(window: BrowserContext): Promise<BrowserContext> {
  await window.addInitScript(() => Reflect.deleteProperty(globalThis, "WebTransport"));
  return window;
}

export const textOf = (page: Page, selector: string) =>
  expect.poll(async () => (await page.locator(selector).allInnerTexts()).join("\n"));

/** Lists those of some elements that a user would have to scroll to see whole. */
export function outOfSight(page: Page, ...selectors: string[]): Promise<string[]> {
  return page.evaluate(
    (all) =>
      all.filter((selector) => {
        const box = document.querySelector(selector)?.getBoundingClientRect();
        return (
          !box?.height || box.top < 0 || box.left < 0 || box.bottom > innerHeight || box.right > innerWidth
        );
      }),
    selectors,
  );
}

export async function photograph(page: Page, name: string): Promise<void> {
  const folder = process.env.SCREENSHOTS;
  const browser = page.context().browser()?.browserType().name();
  if (folder) await page.screenshot({ path: join(folder, `${name}-${browser}.png`) });
}
