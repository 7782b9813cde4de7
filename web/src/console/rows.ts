import { element, setText } from "../shared/dom.js";

export type Tone = "good" | "fair" | "poor" | "bad" | "";

/** A cell's text, with a colour if it has one. */
export type Cell = string | number | [text: string, tone: Tone];

export interface Row<T> {
  readonly root: HTMLElement;
  update(item: T): void;
}

/** Keeps one element for each item of a list, so that plots, focus and clicks survive a refresh. */
export class Rows<T> {
  private rows = new Map<string, Row<T>>();

  constructor(
    private readonly parent: HTMLElement,
    private readonly keyOf: (item: T) => string,
    private readonly make: (item: T) => Row<T>,
  ) {}

  show(items: readonly T[]): void {
    const keys = new Set(items.map(this.keyOf));
    for (const [key, row] of this.rows) {
      if (keys.has(key)) continue;
      row.root.remove();
      this.rows.delete(key);
    }
    items.forEach((item, index) => {
      const row = this.rows.get(this.keyOf(item)) ?? this.make(item);
      this.rows.set(this.keyOf(item), row);
      const occupant = this.parent.children.item(index);
      if (occupant !== row.root) this.parent.insertBefore(row.root, occupant);
      row.update(item);
    });
  }
}

export function setCell(target: HTMLElement, cell: Cell): void {
  const [text, tone] = Array.isArray(cell) ? cell : [String(cell), ""];
  setText(target, text);
  target.title = text;
  target.dataset.tone = tone;
}

/** A table row whose cells are text, after any that are given. */
export function textRow<T>(cellsOf: (item: T) => Cell[], ...leading: HTMLElement[]): Row<T> {
  const root = element("tr", "", ...leading.map((content) => element("td", "", content)));
  return {
    root,
    update(item) {
      cellsOf(item).forEach((cell, i) => {
        setCell(root.cells.item(leading.length + i) ?? root.insertCell(), cell);
      });
    },
  };
}

type Figure = [name: string, value: Cell];

/** A list of named values, which leaves out those that are empty. */
export class Figures {
  readonly root: HTMLElement;
  private readonly rows: Rows<Figure>;

  constructor(className: string) {
    this.root = element("dl", className);
    this.rows = new Rows<Figure>(this.root, ([name]) => name, figureRow);
  }

  show(figures: Record<string, Cell>): void {
    this.rows.show(Object.entries(figures).filter(([, value]) => value !== ""));
  }
}

function figureRow([name]: Figure): Row<Figure> {
  const place = element("dd");
  const root = element("div", "", element("dt", "", name), place);
  return { root, update: ([, value]) => setCell(place, value) };
}

export function table(headings: string[], body: HTMLElement): HTMLElement {
  const cells = headings.map((text) => element("th", "", text));
  return element("table", "", element("thead", "", element("tr", "", ...cells)), body);
}
