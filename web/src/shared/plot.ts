import { element, fitCanvas } from "./dom.js";

const kept = 60;

/** A small live plot of the last minute or so of one figure. */
export class Plot {
  private readonly values: number[] = [];

  /** `floor` is the least top of the scale, so that noise near zero stays flat. */
  constructor(
    private readonly color: string,
    private readonly floor: number,
    readonly canvas = element("canvas", "plot"),
  ) {}

  add(value: number): void {
    this.values.push(value);
    if (this.values.length > kept) this.values.shift();
    this.draw();
  }

  private draw(): void {
    const { clientWidth: width, clientHeight: height } = this.canvas;
    const context = fitCanvas(this.canvas);
    const top = Math.max(this.floor, ...this.values);
    const step = width / (kept - 1);
    const left = width - step * (this.values.length - 1);
    context.clearRect(0, 0, width, height);
    context.fillStyle = "#25304b";
    context.fillRect(0, height - 1, width, 1);
    context.beginPath();
    this.values.forEach((value, i) => {
      context.lineTo(left + i * step, height - 2 - (value / top) * (height - 4));
    });
    context.strokeStyle = this.color;
    context.lineWidth = 1.5;
    context.lineJoin = "round";
    context.stroke();
    context.lineTo(width, height);
    context.lineTo(left, height);
    context.fillStyle = `${this.color}26`;
    context.fill();
  }
}
