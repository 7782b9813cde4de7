// Only the type check reads this. It holds the output of `rally gen` for a game with awkward names.
import type { TypedClient } from "../src/index.js";
import type { Game } from "./gen/awkward.js";

export async function use(client: TypedClient<Game>): Promise<bigint | number | undefined> {
  client.setInput({ x: 1, y: 2 });
  client.send("class", { constructor: "a" });
  // @ts-expect-error The input is the other Point.
  client.setInput({ row: 1 });
  // @ts-expect-error This request has no fields.
  await client.request("Record", { extra: 1 });
  // @ts-expect-error The game has no events.
  client.onEvent("Game", () => {});
  const { serial } = await client.request("Record", {});
  return client.one("Game")?.trail[0]?.[1]?.x ?? client.one("Game")?.here.row ?? serial + 1n;
}
