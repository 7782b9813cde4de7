// The conformance driver of the TypeScript client. docs/conformance.md has its line protocol.
import { createInterface } from "node:readline";
import { Player } from "./player.js";

const players = new Map<string, Player>();

createInterface({ input: process.stdin })
  .on("line", (line) => {
    const [name = "", verb = "", ...words] = line.split(" ");
    const player = players.get(name) ?? new Player((...said) => console.log([name, ...said].join(" ")));
    players.set(name, player);
    player.obey(verb, words);
  })
  .on("close", () => process.exit());
