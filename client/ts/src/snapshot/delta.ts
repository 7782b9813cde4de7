// The delta format, which docs/protocol.md describes.
import { Malformed, maxId, maxView } from "../wire.js";
import { BitReader } from "./bits.js";
import type { Merger } from "./merger.js";
import type { Arrivals } from "./pieces.js";

/** What a record does. `shape` and those above it name a shape that the body has defined. */
const ops = { repeat: 0, newShape: 1, whole: 2, remove: 3, pieces: 4, shape: 5 };
const maxShapes = 32;

/** Some bytes of an entity that a patch sets. Of a counter it has only the low bits. */
interface Span {
  readonly offset: number;
  readonly size: number;
  readonly counter: boolean;
}

export function readDelta(body: Uint8Array, merger: Merger, arrivals: Arrivals): void {
  if (body.length === 0) return;
  const bits = new BitReader(body);
  const reader = new RecordReader(bits, merger, arrivals);
  // A record takes two bits at least.
  const records = bits.number(3, 4 * body.length) + 1;
  const idOrder = bits.read(5);
  for (let read = 0, id = 0; read < records; read++, id++) {
    id += bits.number(idOrder, maxId - id);
    reader.record(id);
  }
  if (!bits.done) throw new Malformed("a snapshot goes on after its last record");
}

/** Holds what the records of one body carry over from each to the next. */
class RecordReader {
  private op = ops.whole;
  private shape: readonly Span[] = [];
  private readonly shapes: (readonly Span[])[] = [];
  /** How many low bits of a counter are sent. */
  private width = 8;

  constructor(
    private readonly bits: BitReader,
    private readonly merger: Merger,
    private readonly arrivals: Arrivals,
  ) {}

  record(id: number): void {
    const { bits, merger, arrivals } = this;
    const op = bits.number(0, ops.shape + this.shapes.length - 1);
    if (op !== ops.repeat) this.op = op;
    if (op === ops.newShape) this.defineShape();
    else if (op >= ops.shape) this.shape = this.shapes[op - ops.shape] ?? [];

    if (this.op === ops.pieces) {
      if (merger.full) throw new Malformed("a full snapshot has pieces");
      const data = arrivals.read(id, bits);
      if (data) merger.put(id, data);
      return;
    }
    arrivals.forget(id);
    if (this.op === ops.remove) merger.remove(id);
    else if (this.op === ops.whole) merger.put(id, bits.aligned(bits.number(4, maxView)));
    else merger.put(id, this.patched(merger.entities.get(id)));
  }

  private defineShape(): void {
    const { bits } = this;
    const shape: Span[] = [];
    for (let count = bits.number(0, maxView) + 1, end = 0; count > 0; count--) {
      const offset = end + bits.number(shape.length === 0 ? 6 : 3, maxView);
      const size = bits.number(0, maxView) + 1;
      shape.push({ offset, size, counter: size >= 2 && size <= 4 && bits.read(1) === 1 });
      end = offset + size;
    }
    this.shape = shape;
    if (this.shapes.length < maxShapes) this.shapes.push(shape);
  }

  private patched(held: Uint8Array | undefined): Uint8Array {
    const { bits, shape } = this;
    if (!held || shape.some(({ offset, size }) => offset + size > held.length)) {
      throw new Malformed("a patch does not fit its entity");
    }
    if (shape.some(({ counter }) => counter)) {
      const zigzag = bits.number(0, 64);
      this.width += (zigzag >> 1) ^ -(zigzag & 1);
      if (this.width < 1 || this.width > 32) throw new Malformed("a counter has an impossible width");
    }
    const data = held.slice();
    for (const span of shape) {
      if (span.counter) this.moveCounter(data, span);
      else for (let i = 0; i < span.size; i++) data[span.offset + i] = bits.read(8);
    }
    return data;
  }

  /** Gives a counter the value nearest to its old one that has the low bits which were sent. */
  private moveCounter(data: Uint8Array, { offset, size }: Span): void {
    const width = Math.min(this.width, 8 * size);
    let value = 0;
    for (let i = 0; i < size; i++) value |= (data[offset + i] ?? 0) << (8 * i);
    value += ((this.bits.read(width) - value) << (32 - width)) >> (32 - width);
    for (let i = 0; i < size; i++) data[offset + i] = value >> (8 * i);
  }
}
