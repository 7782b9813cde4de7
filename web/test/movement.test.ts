import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { decodeInput, encodeInput, Maze, move } from "../src/arena/movement.js";

type Triple = [x: number, y: number, dash: number];

const walks: { maze: string; start: Triple; steps: { input: string; after: Triple }[] }[] = JSON.parse(
  readFileSync(new URL("../../examples/arena/testdata/movement.json", import.meta.url), "utf8"),
);

test("the page moves a fighter exactly as the Go game does", () => {
  expect(walks).not.toHaveLength(0);
  for (const walk of walks) {
    const maze = new Maze(Buffer.from(walk.maze, "hex"));
    const [x, y, dash] = walk.start;
    let body = { x, y, dash };
    for (const { input, after } of walk.steps) {
      const decoded = decodeInput(Buffer.from(input, "hex"));
      body = move(body, decoded, maze);
      expect([body.x, body.y, body.dash]).toEqual(after);
      expect(Buffer.from(encodeInput(decoded)).toString("hex")).toBe(input);
    }
  }
});
