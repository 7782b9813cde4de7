import { type Client, Predictor } from "@rally/client";
import { decodeInput, move, type Point, tile } from "../arena/movement.js";
import { decodeWorld, type Fighter } from "../arena/world.js";

/** How quickly the drawn position closes on the predicted one. It hides corrections and the tick's steps. */
const easeMs = 22;

/** The player's own fighter, drawn where the server will have it once the inputs on their way have run. */
export class OwnFighter {
  shown: Fighter | undefined;
  private readonly predictor;

  constructor(client: Client) {
    this.predictor = new Predictor(client, {
      restore(snapshot) {
        const { fighters, maze } = decodeWorld(snapshot);
        return { fighter: fighters.get(client.info?.seat ?? -1), maze };
      },
      step({ fighter, maze }, input) {
        if (!fighter?.health || !maze) return { fighter, maze };
        return { fighter: { ...fighter, ...move(fighter, decodeInput(input), maze) }, maze };
      },
    });
  }

  advance(elapsedMs: number, aim: Point): void {
    const [from, to] = [this.shown, this.predictor.predict()?.fighter];
    if (!from || !to || from.life !== to.life || Math.hypot(to.x - from.x, to.y - from.y) > 3 * tile) {
      this.shown = to;
      return;
    }
    const share = 1 - Math.exp(-elapsedMs / easeMs);
    const facing = aim.x || aim.y ? Math.atan2(aim.y, aim.x) : from.facing;
    this.shown = { ...to, x: from.x + (to.x - from.x) * share, y: from.y + (to.y - from.y) * share, facing };
  }
}
