import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { move } from "../../examples/starter/web/move.js";

type Row = Record<"speed" | "stun" | "x" | "y" | "ticks", number> & { dash: boolean; after: number[] };

test("the starter's page moves a ship exactly as its server does", () => {
  const rows: Row[] = JSON.parse(readFileSync("examples/starter/testdata/moves.json", "utf8"));
  const ship = { x: 4000, y: 4000, vx: 0, vy: 0, cooldown: 0, stun: 0, score: 0, name: "", away: false };
  expect(rows.length).toBeGreaterThan(0);
  for (const row of rows) {
    ship.stun = row.stun;
    for (let tick = 0; tick < row.ticks; tick++) move(ship, row, row.speed);
    expect([ship.x, ship.y, ship.vx, ship.vy, ship.cooldown, ship.stun]).toEqual(row.after);
  }
});
