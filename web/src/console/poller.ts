import { messageOf, setText } from "../shared/dom.js";
import type { Panel } from "./panel.js";

const refreshMs = 1000;
/** A refresh that takes longer leaves what is on screen in doubt. */
const slowMs = 2500;

/** Refreshes one panel, at its own pace, so that a call which hangs holds up no other. */
export class Poller {
  /** Why the panel is out of date, or else empty. Undefined until that is known, and while it is hidden. */
  problem: string | undefined;
  private timer: number | undefined;
  /** Counts the refreshes, of which only the latest may show anything. */
  private turn = 0;

  constructor(
    private readonly panel: Panel,
    private readonly changed: (error?: unknown) => void,
  ) {}

  async refresh(): Promise<void> {
    const turn = ++this.turn;
    const isCurrent = () => turn === this.turn;
    clearTimeout(this.timer);
    if (document.hidden || this.panel.root.closest("[hidden]")) this.set(undefined, "Loading…");
    else {
      this.timer = window.setTimeout(() => this.fail(this.problem || "this node is slow to answer"), slowMs);
      try {
        const note = await this.panel.refresh(isCurrent);
        if (isCurrent()) this.set("", note);
      } catch (error) {
        if (isCurrent()) this.fail(messageOf(error), error);
      }
    }
    if (!isCurrent()) return;
    clearTimeout(this.timer);
    this.timer = window.setTimeout(() => this.refresh(), refreshMs);
  }

  private fail(problem: string, error?: unknown): void {
    this.set(problem, "This cannot be read just now. Anything shown here is out of date.", error);
  }

  private set(problem: string | undefined, note: string, error?: unknown): void {
    const { root } = this.panel;
    this.problem = problem;
    root.classList.toggle("stale", problem !== "");
    const place = root.querySelector(".note");
    if (place instanceof HTMLElement) setText(place, note);
    this.changed(error);
  }
}
