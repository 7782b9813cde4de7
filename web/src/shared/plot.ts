import { element, fitCanvas } from "./dom.js";

const kept = 60;

/** A small live plot of the last minute or so of one figure. */
export class Plot {
  private readonly values: (number | undefined)[] = [];

  /** `floor` is the least top of the scale, so that noise near zero stays flat. */
  constructor(
    private readonly color: string,
    private readonly floor: number,
    readonly canvas = element("canvas", "plot"),
  ) {}

  /** A value that is not known leaves a gap. */
  add(value: number | undefined): void {
    this.values.push(value);
    if (this.values.length > kept) this.values.shift();
    this.draw();
  }

  private draw(): void {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = fitCanvas(this.canvas);
    const top = Math.max(this.floor, ...this.values.map((value) => value ?? 0));
    const step = width / (kept - 1);
    const left = width - step * (this.values.length - 1);
    context.clearRect(0, 0, width, height);
    context.fillStyle = "#25304b";
    context.fillRect(0, height - 1, width, 1);
    const [line, area] = [new Path2D(), new Path2D()];
    const yOf = (value: number) => height - 2 - (value / top) * (height - 4);
    this.values.forEach((value, i) => {
      const before = this.values[i - 1];
      if (value === undefined || before === undefined) return;
      const x = left + i * step;
      for (const path of [line, area]) {
        path.moveTo(x - step, yOf(before));
        path.lineTo(x, yOf(value));
      }
      area.lineTo(x, height);
      area.lineTo(x - step, height);
    });
    context.strokeStyle = this.color;
    context.lineWidth = 1.5;
    context.lineCap = "round";
    context.stroke(line);
    context.fillStyle = `${this.color}26`;
    context.fill(area);
  }
}
