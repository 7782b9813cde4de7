import { messageOf, setText } from "../../shared/dom.js";

/** Asks for one thing at a time, since a replay is costly to read, and then for whatever is wanted by then. */
export class Reading<Request, Reply> {
  private asked = "";
  private next: Request | undefined;
  private isBusy = false;

  /** `show` gives what `note` then says. After a failure it is given no reply. */
  constructor(
    private readonly note: HTMLElement,
    private readonly read: (request: Request) => Promise<Reply>,
    private readonly show: (reply: Reply | undefined) => string,
  ) {}

  /** Does nothing if the request and its `edition` are those of the last call. */
  want(request: Request, edition = ""): void {
    const key = JSON.stringify([request, edition], (_, value) =>
      typeof value === "bigint" ? `${value}` : value,
    );
    if (key === this.asked) return;
    [this.asked, this.next] = [key, request];
    if (!this.isBusy) void this.run();
  }

  private async run(): Promise<void> {
    this.isBusy = true;
    for (let request = this.next; request !== undefined; request = this.next) {
      this.next = undefined;
      this.note.parentElement?.setAttribute("aria-busy", "true");
      try {
        this.say(this.show(await this.read(request)), "");
      } catch (error) {
        this.show(undefined);
        this.say(`This cannot be read: ${messageOf(error)}`, "bad");
      }
    }
    this.note.parentElement?.removeAttribute("aria-busy");
    this.isBusy = false;
  }

  private say(text: string, tone: string): void {
    setText(this.note, text);
    this.note.dataset.tone = tone;
  }
}
