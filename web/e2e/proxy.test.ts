import { expect, onTestFinished, test } from "vitest";
import { describeIn, launch } from "./browsers.js";
import { startDevBehindProxy } from "./dev-cluster.js";

describeIn("Firefox", () => {
  test("the arena page plays behind TLS and a path prefix", async () => {
    const [dev, browser] = await Promise.all([startDevBehindProxy(2), launch("Firefox")]);
    onTestFinished(() => browser.close().then(dev.stop));
    const page = await browser.newPage({ ignoreHTTPSErrors: true });
    await page.goto(dev.play);
    await expect.poll(() => page.getAttribute("body", "data-state")).toBe("connected");
    await page.click("#kill");
    await expect.poll(() => page.textContent("#chat")).toContain("Match moved");
    expect(dev.strays).toEqual([]);
  });
});
