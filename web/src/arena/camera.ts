import { type Point, tile } from "./movement.js";

/** In CSS pixels. A maze that would need smaller tiles to fit is shown in part, around the player. */
const smallestTile = 30;
/** How far the camera may pass the maze's edge, so that notices do not cover a player who is there. */
const overrun = 36;

/** Maps the maze's units to the canvas's CSS pixels: a place is drawn at origin + place * scale. */
export interface Camera {
  readonly origin: Point;
  readonly scale: number;
}

/** Takes the sizes of the canvas and the maze. With nobody to follow, it shows the whole maze. */
export function aimCamera(canvas: Point, maze: Point, followed: Point | undefined): Camera {
  const whole = Math.min(canvas.x / maze.x, canvas.y / maze.y);
  const scale = followed ? Math.max(whole, smallestTile / tile) : whole;
  const offset = (axis: "x" | "y") => {
    const spare = canvas[axis] - maze[axis] * scale;
    if (spare >= 0 || !followed) return Math.round(spare / 2);
    return Math.min(Math.max(canvas[axis] / 2 - followed[axis] * scale, spare - overrun), overrun);
  };
  return { origin: { x: offset("x"), y: offset("y") }, scale };
}
