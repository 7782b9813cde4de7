import type { Fields, Value } from "../types.js";
import type { Field } from "./schema.js";

/** The later of two values of a field, with what is tagged lerp a fraction of the way from the earlier. */
export function blend(field: Field, from: Value | undefined, to: Value, fraction: number): Value {
  if (!field.blends || from === undefined || from === to || field.kind === "string") return to;
  if (field.kind === "scalar") return field.scalar.blend?.(from, to, fraction) ?? to;
  if (field.kind === "list") {
    const [earlier, later] = [from as readonly Value[], to as readonly Value[]];
    // Elements have no identity, so those of a list that grew or shrank cannot be paired.
    if (earlier.length !== later.length) return to;
    return later.map((element, i) => blend(field.element, earlier[i], element, fraction));
  }
  const [earlier, later] = [from as Fields, to as Fields];
  const blended: Record<string, Value> = {};
  for (const part of field.fields) {
    blended[part.name] = blend(part, earlier[part.name], later[part.name] ?? 0, fraction);
  }
  return blended;
}
