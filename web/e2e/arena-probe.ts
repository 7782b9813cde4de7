import { fromBinary } from "@bufbuild/protobuf";
import type { Page } from "playwright-core";
import { EnvelopeSchema } from "../../client/ts/src/gen/rally/wire/v1/wire_pb.js";
import { decodeInput } from "../src/arena/movement.js";

declare global {
  interface Window {
    probe: {
      lastFrame: number[];
      /** Where the player's own name was last drawn, as a share of the canvas, and how high in CSS pixels. */
      ownName?: { x: number; y: number; height: number };
      /** While true, no socket opens. */
      offline: boolean;
      /** Is added to the page's clock. */
      skipMs: number;
    };
  }
}

/** Runs in the page before its own script, to watch what it sends and draws. */
export function installProbe(): void {
  const probe: Window["probe"] = { lastFrame: [], offline: false, skipMs: 0 };
  window.probe = probe;
  const now = performance.now.bind(performance);
  performance.now = () => now() + probe.skipMs;
  // Without a GPU, pages at full frame rate would starve the nodes.
  window.requestAnimationFrame = (draw) => window.setTimeout(() => draw(performance.now()), 100);
  window.WebSocket = class extends WebSocket {
    constructor(url: string | URL) {
      if (probe.offline) throw new Error("offline");
      super(url);
    }
    override send(data: Uint8Array<ArrayBuffer>) {
      probe.lastFrame = [...data];
      super.send(data);
    }
  };
  if (window.WebTransport)
    window.WebTransport = class extends WebTransport {
      constructor(url: string | URL, options?: WebTransportOptions) {
        if (probe.offline) throw new Error("offline");
        super(url, options);
      }
    };
  const { write } = WritableStreamDefaultWriter.prototype;
  WritableStreamDefaultWriter.prototype.write = function (data: Uint8Array) {
    // An envelope begins with the tag of its seq, as nothing else on a session does.
    if (data[0] === 8) probe.lastFrame = [...data];
    return write.call(this, data);
  };
  const { fillText } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
    fillText.call(this, text, x, y);
    if (text !== "You") return;
    const { canvas, font } = this;
    const transform = this.getTransform();
    const at = transform.transformPoint({ x, y });
    const height = (Number(/([\d.]+)px/.exec(font)?.[1]) * transform.a * canvas.clientWidth) / canvas.width;
    probe.ownName = { x: at.x / canvas.width, y: at.y / canvas.height, height };
  };
}

export async function lastInput(page: Page) {
  const frame = Uint8Array.from(await page.evaluate(() => window.probe.lastFrame));
  const [input] = fromBinary(EnvelopeSchema, frame).inputs?.data ?? [];
  return input && decodeInput(input);
}

export function setProbe(page: Page, values: Partial<Window["probe"]>): Promise<void> {
  return page.evaluate((given) => void Object.assign(window.probe, given), values);
}
