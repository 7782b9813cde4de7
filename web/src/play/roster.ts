import type { Client } from "@rally/client";
import { decodeWorld } from "../arena/world.js";

/** Who is in the match, by the newest snapshot. That has the names from the seats' data, and events do not. */
export class Roster {
  private names: Map<number, string> | undefined;

  constructor(client: Client, tell: (news: string) => void) {
    client.on("snapshot", (snapshot) => {
      const now = new Map([...decodeWorld(snapshot).scores].map(([seat, { name }]) => [seat, name]));
      const before = this.names ?? now;
      for (const [seat, name] of before) if (!now.has(seat)) tell(`${name} left`);
      for (const [seat, name] of now) if (!before.has(seat)) tell(`${name} joined`);
      this.names = now;
    });
  }

  nameIn({ seat, name }: { seat: number; name: string }): string {
    return this.names?.get(seat) ?? name;
  }
}
