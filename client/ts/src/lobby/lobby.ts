import type { Client, Options } from "../client.js";
import { RallyError } from "../errors.js";
import { type Platform, webPlatform } from "../platform.js";
import type { RequestOptions } from "../requests.js";
import { resolveSettings } from "../settings.js";
import { Caller } from "./caller.js";
import { LobbyError } from "./error.js";
import { randomText } from "./keeper.js";
import type { HeldSeat, JoinOptions, LobbyOptions, Match, Party, Room } from "./types.js";
import { web } from "./web.js";

/** Here as in every reply, JSON may leave out a field that is zero or empty. */
interface Seated {
  token?: string;
  code?: string;
}

interface News extends Seated {
  party?: string;
  missing?: number;
}

/**
 * Takes a player to a connected match, with no backend between. Each call signs in if it must, and goes on
 * while a node is away. It rejects with a LobbyError, or with a RallyError if the seat cannot be taken.
 *
 *     const match = await new Lobby(TypedClient, { name: "Ann" }).findMatch("duel");
 */
export class Lobby<C extends Client = Client> {
  private readonly platform: Platform;
  private readonly caller: Caller;

  /** `kind` is the class of the clients to make: `TypedClient`, or `Client` for a game of plain bytes. */
  constructor(
    private readonly kind: new (token: string, options: Options) => C,
    private readonly options: LobbyOptions = {},
  ) {
    if (typeof kind !== "function") throw new TypeError("write new Lobby(TypedClient, { url, name })");
    // A bad setting should not wait to throw until a seat has been taken.
    resolveSettings(options.settings);
    this.platform = options.platform ?? webPlatform();
    this.caller = new Caller(options, this.platform);
  }

  /** A new name counts from the next match on. The player stays the same. */
  get name(): string {
    return this.caller.name;
  }

  set name(name: string) {
    this.caller.name = name;
  }

  /** Gives the player's id. The other calls sign in by themselves. */
  signIn(): Promise<string> {
    return this.caller.playerId();
  }

  /** Waits in a queue, alone or in a party. Aborting, or leaving the page, leaves the queue. */
  async findMatch(queue: string, options: JoinOptions<C> & { party?: Party } = {}): Promise<Match<C>> {
    const { party = {}, signal } = options;
    const { attributes, latencies } = this.options;
    const key = randomText(this.platform);
    const request = { queue, key, attributes, latencies, partySize: party.size, party: party.code };
    if (party.code === "") throw new LobbyError("notFound");
    let told: number | undefined;
    const isLast = ({ party: code, missing = 0, token }: News) => {
      // A founder who comes back joins its own party.
      request.party = code;
      // From a timer, so that what the app throws is not taken for a broken stream.
      if (code && missing !== told) this.platform.after(0, () => party.changed?.(code, missing));
      told = missing;
      return Boolean(token);
    };
    const search = new web.AbortController();
    const abort = () => search.abort();
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    // A page that the browser keeps for its back button could keep its request open.
    web.addEventListener?.("pagehide", abort);
    try {
      const seat = await this.caller.call({ method: "FindMatch", request, signal: search.signal, isLast });
      return await this.join(seat, options);
    } finally {
      signal?.removeEventListener("abort", abort);
      web.removeEventListener?.("pagehide", abort);
    }
  }

  /** Starts a match of a queue's game. Others come in by its `code`, and if it is public, by `listRooms`. */
  async createRoom(queue: string, options: JoinOptions<C> & { public?: boolean } = {}): Promise<Match<C>> {
    return this.join(await this.ask("CreateRoom", { queue, public: options.public }, options), options);
  }

  /** Joins by a code, as the player typed it, or one of the rooms that `listRooms` gave. */
  async joinRoom(room: string | Pick<Room, "matchId">, options: JoinOptions<C> = {}): Promise<Match<C>> {
    const request = typeof room === "string" ? { code: room } : { matchId: room.matchId };
    const { token } = await this.ask<Seated>("JoinRoom", request, options);
    const code = request.code?.normalize("NFKC").replace(/\W/g, "").toUpperCase();
    return this.join({ token, code }, options);
  }

  /** Gives up to 100 public rooms that have a seat free, of one queue or of all, and each of some labels. */
  async listRooms(queue = "", options: RequestOptions & { labels?: Room["labels"] } = {}): Promise<Room[]> {
    type Page = { rooms?: Partial<Room>[]; nextPageToken?: string };
    const blank: Room = { matchId: "", queue: "", game: "", players: 0, maxSeats: 0, labels: {} };
    let page: Page = {};
    do {
      const request = { queue, labels: options.labels, pageToken: page.nextPageToken };
      page = await this.ask<Page>("ListRooms", request, options);
    } while (!page.rooms?.length && page.nextPageToken);
    return (page.rooms ?? []).map((room) => ({ ...blank, ...room }));
  }

  /** Lists the seats that the player holds, newest first. */
  async seats({ signal }: RequestOptions = {}): Promise<HeldSeat[]> {
    type Seats = { matches?: Partial<HeldSeat>[] };
    if (await this.caller.isNew()) return [];
    const { matches = [] } = await this.caller.call<Seats>({ method: "Rejoin", request: {}, signal });
    const blank: HeldSeat = { matchId: "", token: "", queue: "", game: "", code: "", labels: {} };
    return matches.map((seat) => ({ ...blank, ...seat }));
  }

  /** Takes up one of `seats` again. */
  resume(seat: HeldSeat, options: JoinOptions<C> = {}): Promise<Match<C>> {
    return this.join(seat, options);
  }

  /** Goes back to the newest match in which the player has a seat, as after a reload. Undefined if there is none. */
  async rejoin(options: JoinOptions<C> = {}): Promise<Match<C> | undefined> {
    for (const seat of await this.seats(options)) {
      try {
        return await this.join(seat, options);
      } catch (error) {
        // The list may be a moment behind the match.
        const isOver =
          error instanceof RallyError && (error.code === "seatGone" || error.code === "matchOver");
        if (!isOver) throw error;
      }
    }
    return undefined;
  }

  private ask<Reply>(method: string, request: object, { signal }: RequestOptions): Promise<Reply> {
    return this.caller.call({ method, request: { ...request, attributes: this.options.attributes }, signal });
  }

  private async join({ token = "", code = "" }: Seated, { signal, prepare }: JoinOptions<C>) {
    const { platform, settings } = this.options;
    const client = new this.kind(token, { platform, settings, relays: this.caller.urls });
    const match: Match<C> = Object.assign(client, { code });
    prepare?.(match);
    return new Promise<Match<C>>((resolve, reject) => {
      const abort = () => reject(new LobbyError("aborted"));
      if (signal?.aborted) abort();
      signal?.addEventListener("abort", abort);
      void match
        .connect()
        // The seat is the player's by now, and only a client that has taken it can give it up.
        .then(() => (signal?.aborted ? match.leave() : resolve(match)), reject)
        .then(() => signal?.removeEventListener("abort", abort));
    });
  }
}
