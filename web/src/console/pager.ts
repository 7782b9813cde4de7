import { element, setText } from "../shared/dom.js";

/** Previous and Next over a list whose pages are named by tokens. The first page's token is empty. */
export class Pager {
  private readonly trail: string[] = [];
  private nextToken = "";
  private readonly back = element("button", "", "Previous");
  private readonly label = element("span", "dim");
  private readonly forward = element("button", "", "Next");

  constructor(
    private readonly root: HTMLElement,
    onTurn: () => void,
  ) {
    root.append(this.back, this.label, this.forward);
    const turn = (move: () => void) => () => {
      move();
      this.setNext("");
      onTurn();
    };
    this.back.onclick = turn(() => this.trail.pop());
    this.forward.onclick = turn(() => this.trail.push(this.nextToken));
    this.setNext("");
  }

  get token(): string {
    return this.trail.at(-1) ?? "";
  }

  reset(): void {
    this.trail.length = 0;
    this.setNext("");
  }

  /** Leaves a page that has emptied. It is false on the first. */
  turnBack(): boolean {
    return this.trail.pop() !== undefined;
  }

  /** Takes the token of the page after this one, which is empty if there is none. */
  setNext(token: string): void {
    this.nextToken = token;
    this.back.disabled = this.trail.length === 0;
    this.forward.disabled = token === "";
    this.root.hidden = this.back.disabled && this.forward.disabled;
    setText(this.label, `Page ${this.trail.length + 1}`);
  }
}
