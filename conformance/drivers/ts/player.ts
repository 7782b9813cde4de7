import { Client, Lobby, LobbyError, type Match, RallyError, TypedClient, webPlatform } from "@rally/client";
import WebSocket from "ws";
import type { Game } from "./gen/parts.js";
import { Seat } from "./seat.js";
import { fromHex, type Say, toHex } from "./words.js";

const platform = webPlatform(WebSocket);

/** One name of the line protocol, which may have one client after another. */
export class Player {
  private lobby: Lobby | undefined;
  private search = new AbortController();
  private seat: Seat | undefined;

  constructor(private readonly say: Say) {}

  obey(verb: string, words: string[]): void {
    const [first = "", second = "", third = ""] = words;
    const prepare = (client: Client) => {
      this.seat = new Seat(client, "echo", this.say);
    };
    switch (verb) {
      case "join":
        this.report(this.join(first, Number(second), third));
        break;
      case "lobby":
        this.lobby = new Lobby(Client, { url: first, name: fromHex(second).toString(), platform });
        break;
      case "find":
        this.search = new AbortController();
        this.report(this.lobby?.findMatch(first, { prepare, signal: this.search.signal }));
        break;
      case "cancel":
        this.search.abort();
        break;
      case "create":
        this.report(this.lobby?.createRoom(first, { prepare }));
        break;
      case "enter":
        this.report(this.lobby?.joinRoom(first, { prepare }));
        break;
      case "rejoin":
        this.report(this.lobby?.rejoin({ prepare }));
        break;
      default:
        this.seat?.obey(verb, words);
    }
  }

  private async join(game: string, giveUpMs: number, token: string): Promise<Match> {
    const options = { platform, settings: { connectTimeoutMs: giveUpMs, resumeTimeoutMs: giveUpMs } };
    const client = game === "parts" ? new TypedClient<Game>(token, options) : new Client(token, options);
    this.seat = new Seat(client, game, this.say);
    await client.connect();
    return Object.assign(client, { code: "" });
  }

  private report(joining: Promise<Match | undefined> | undefined): void {
    joining?.then(
      (match) => {
        if (!match?.info) return this.say("failed", "notFound", "-");
        const { matchId, playerId, seat, team } = match.info;
        this.say("joined", matchId, toHex(playerId), seat, team, match.code || "-");
      },
      (error: unknown) => {
        if (error instanceof RallyError) this.say("failed", error.code, error.endReason || "-");
        else if (error instanceof LobbyError) this.say("failed", error.code, "-");
        else throw error;
      },
    );
  }
}
