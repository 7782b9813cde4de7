import { expect, test } from "vitest";
import { legible } from "../src/console/id.js";
import { tidyName } from "../src/play/name.js";

test.each([
  ["  Ann \n Lee ", "Ann Lee"],
  ["😀".repeat(70), "😀".repeat(20)],
  ["\u202eAnn\0", "Ann"],
  ["👩‍🚀", "👩‍🚀"],
  ["\u3000\u3164\u2800\u200b\u0301", ""],
])("the name %j is tidied to %j", (name, tidied) => expect(tidyName(name)).toBe(tidied));

test("ids that differ in what does not show read differently", () => {
  const ids = ["a b", "a  b", "a b ", " a b", "a\u00a0b", "a\tb", "a b\u200b", "a \u202eb"];
  const shown = ids.map(legible);
  expect(shown[0]).toBe("a b");
  expect(new Set(shown.map((text) => text.replace(/[^!-~]+/g, " ").trim())).size).toBe(ids.length);
});
