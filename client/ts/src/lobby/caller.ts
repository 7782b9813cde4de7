import type { Platform } from "../platform.js";
import { type Call, post } from "./connect.js";
import { LobbyError } from "./error.js";
import { Keeper } from "./keeper.js";
import type { LobbyOptions } from "./types.js";
import { web } from "./web.js";

/** How long a call is tried again. It outlasts a dead node's place in a load balancer. */
const patienceMs = 15_000;
const firstPauseMs = 50;
const longestPauseMs = 1000;

interface SignedIn {
  session: string;
  playerId: string;
}

/** Each URL ends in a slash. The default is the page's folder. */
function urlsOf(given: string | undefined): string[] {
  const page = web.location?.href;
  if (!given && !page) throw new TypeError("outside a web page, the lobby needs a url");
  return (given || ".").split(",").map((one) => {
    const { origin, pathname } = new web.URL(one.trim().replace(/^ws(s?):/, "http$1:"), page);
    if (!origin.startsWith("http"))
      throw new TypeError(`the lobby's url must be http or https, not "${one}"`);
    return origin + pathname.replace(/\/*$/, "/");
  });
}

/** Makes calls as one player: it signs in when it must, and goes on while a node is away. */
export class Caller {
  readonly urls: string[];
  name: string;
  private readonly keeper: Keeper;
  private node = 0;
  private session: string | undefined;
  /** Shared, so that calls made at once are one guest's. */
  private signing: { name: string; done: Promise<SignedIn> } | undefined;

  constructor(
    private readonly options: LobbyOptions,
    private readonly platform: Platform,
  ) {
    this.urls = urlsOf(options.url);
    this.name = options.name ?? "";
    this.keeper = new Keeper(this.urls.join(), options.storage, platform);
  }

  /** True for a guest who has never signed in, and so holds no seat. */
  async isNew(): Promise<boolean> {
    return !this.options.jwt && !this.signing && !(this.session ?? (await this.keeper.read()));
  }

  playerId(): Promise<string> {
    return this.persist({}, async (_, { playerId }) => playerId);
  }

  call<Reply>(call: Call<Reply>): Promise<Reply> {
    return this.persist(call, (url, { session }, heard) => {
      const { isLast } = call;
      const listening = isLast && {
        isLast: (message: Reply) => {
          heard();
          return isLast(message);
        },
      };
      return post(url, session, { ...call, ...listening }, this.platform);
    });
  }

  /** Makes attempts until one has an answer that another node would give too. */
  private async persist<Reply>(
    { signal }: Pick<Call<Reply>, "signal">,
    attempt: (url: string, player: SignedIn, heard: () => void) => Promise<Reply>,
  ): Promise<Reply> {
    const { platform } = this;
    let [since, pause, mayRenew] = [platform.now(), firstPauseMs, true];
    const heard = () => {
      [since, pause, mayRenew] = [platform.now(), firstPauseMs, true];
    };
    const abortable = <T>(promise: Promise<T>) =>
      new Promise<T>((resolve, reject) => {
        const abort = () => reject(new LobbyError("aborted"));
        if (signal?.aborted) abort();
        signal?.addEventListener("abort", abort);
        void promise.then(resolve, reject).then(() => signal?.removeEventListener("abort", abort));
      });
    for (;;) {
      const { node } = this;
      const url = this.urls[node] ?? "";
      let player: SignedIn | undefined;
      try {
        player = await abortable(this.signIn(url));
        return await attempt(url, player, heard);
      } catch (error) {
        const code = error instanceof LobbyError && error.code;
        if (code === "badSignIn" && player && mayRenew) {
          mayRenew = false;
          if (this.session === player.session) this.signing = undefined;
          continue;
        }
        if (code !== "unreachable" || platform.now() - since > patienceMs) throw error;
      }
      await abortable(new Promise<void>((resolve) => platform.after(pause, resolve)));
      pause = Math.min(2 * pause, longestPauseMs);
      this.node = (node + 1) % this.urls.length;
    }
  }

  private signIn(url: string): Promise<SignedIn> {
    const { name, signing: earlier } = this;
    if (earlier?.name === name) return earlier.done;
    const signing = { name, done: this.signInAfter(earlier?.done, url, name) };
    this.signing = signing;
    signing.done.catch(() => {
      if (this.signing === signing) this.signing = undefined;
    });
    return signing.done;
  }

  private async signInAfter(earlier: Promise<SignedIn> | undefined, url: string, name: string) {
    await earlier?.catch(() => {});
    const { jwt: source } = this.options;
    const jwt = typeof source === "function" ? await source() : source;
    const former = jwt ? "" : (this.session ?? (await this.keeper.read()));
    const player = await post<SignedIn>(
      url,
      former,
      { method: "SignIn", request: { name, jwt } },
      this.platform,
    );
    this.session = player.session;
    if (!jwt) await this.keeper.write(player.session);
    return player;
  }
}
