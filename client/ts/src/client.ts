import { RallyError, RequestError } from "./errors.js";
import { CloseReason, MessageKind } from "./gen/rally/wire/v1/wire_pb.js";
import { checkInput } from "./inputs.js";
import { type Platform, webPlatform } from "./platform.js";
import type { RequestOptions } from "./requests.js";
import { Session } from "./session.js";
import { resolveSettings, type SettingsPatch } from "./settings.js";
import { type Moment, still } from "./timeline.js";
import type { Info, Quality, Snapshot, Stats, Status, Transport, Updates } from "./updates.js";
import { maxCommand } from "./wire.js";

export interface Options {
  /** The socket, clock and timers. The default is `webPlatform()`. */
  readonly platform?: Platform;
  readonly settings?: SettingsPatch;
  /** URLs of the cluster's players' port, to play through when the token's own cannot be reached. */
  readonly relays?: readonly string[];
}

/**
 * One seat, or one spectator, in a match. Add listeners, then call `connect`. From then on the
 * client resumes by itself whenever its link breaks or the match moves.
 */
export class Client {
  /** @internal */
  readonly session: Session;
  /** The tick that `show` last gave. */
  private shownTick = 0;

  constructor(token: string, options: Options = {}) {
    this.session = new Session(
      token.trim(),
      resolveSettings(options.settings),
      options.platform ?? webPlatform(),
      options.relays,
    );
  }

  get status(): Status {
    return this.session.status;
  }

  /** Undefined until the client has first connected. */
  get info(): Info | undefined {
    return this.session.info;
  }

  /** The newest snapshot. */
  get snapshot(): Snapshot | undefined {
    return this.session.snapshot;
  }

  /** The match sends nothing until something happens, and takes no inputs. */
  get asleep(): boolean {
    return this.session.play?.asleep ?? false;
  }

  /** That of the link that holds the seat, or last did. The client moves up to WebTransport by itself, with no change of status. */
  get transport(): Transport | undefined {
    return this.session.transport;
  }

  get quality(): Quality {
    return this.session.meter.reading;
  }

  get stats(): Stats {
    return { ...this.session.stats };
  }

  /**
   * Adds a listener, and returns a function that removes it. What a listener throws is thrown again
   * from a timer, and disturbs neither the client nor other listeners.
   */
  on<Kind extends keyof Updates>(kind: Kind, listener: (update: Updates[Kind]) => void): () => void {
    return this.session.emitter.on(kind, listener);
  }

  /** Resolves once seated, or rejects with a RallyError. An app that listens for status may ignore the promise. */
  connect(): Promise<void> {
    const seated = new Promise<void>((resolve, reject) => {
      const check = ({ state, error }: Status) => {
        if (this.info && state !== "failed" && state !== "closed") resolve();
        else if (state === "failed" || state === "closed") reject(error ?? new RallyError("closed"));
        else return;
        stop();
      };
      const stop = this.on("status", check);
      check(this.status);
    });
    seated.catch(() => {});
    if (this.status.state === "idle") this.session.step((now) => this.session.start(now));
    return seated;
  }

  /**
   * Sets the input, of at most 96 bytes, that is sent for every tick from now on. An empty one stops
   * them. It carries the tick on screen: that of the last `Interpolator.sample`, or else the newest snapshot's.
   */
  setInput(input: Uint8Array): void {
    checkInput(input);
    if (this.info?.seat === -1) throw new Error("a spectator cannot send input");
    this.session.step(() => {
      const saw = this.shownTick || (this.snapshot?.tick ?? 0);
      this.session.held = input.length > 0 ? { data: new Uint8Array(input), saw } : undefined;
    });
  }

  /**
   * Queues a reliable command of at most 64 KiB, and returns its number. That works while
   * reconnecting too. It throws if the command cannot be queued.
   */
  send(command: Uint8Array): number {
    const number = this.queue(command);
    this.session.step(() => {});
    return number;
  }

  /**
   * Sends a command as `send` does, and resolves with the game's reply, across resumes and failovers.
   * It rejects with a RequestError, or with what `send` would throw.
   */
  request(command: Uint8Array, { signal }: RequestOptions = {}): Promise<Uint8Array> {
    return new Promise((resolve) => {
      if (signal?.aborted) throw new RequestError("aborted");
      if (this.session.over) throw new RequestError("closed");
      resolve(this.session.channel.requests.await(this.queue(command), signal));
      this.session.step(() => {});
    });
  }

  /** Drops the link and resumes on a new one. Call it when the system says that the network has changed. */
  reconnect(): void {
    if (this.status.state !== "connected") return;
    this.session.step((now) => this.session.links.replace("the app asked for a new link", now));
  }

  /** Gives up the seat, once pending commands have committed. It resolves when the client has stopped. */
  leave(): Promise<void> {
    const { session } = this;
    const quit = () => session.step((now) => session.close("left", now, CloseReason.LEAVE));
    return new Promise((resolve) => {
      if (session.over) return resolve();
      this.on("status", () => session.over && resolve());
      const ready = this.status.state === "connected" && session.channel.outbox.messages.length === 0;
      if (ready || !this.info) quit();
      else session.emitter.on("drained", quit);
    });
  }

  /** Stops at once. The seat is held for a while, and the token can join again. */
  close(): void {
    this.session.step((now) => this.session.close("closed by the app", now));
  }

  /** @internal What to draw now. Its tick goes with the next input. */
  show(): Moment | undefined {
    const { play, platform, snapshot } = this.session;
    const moment = play?.timeline.at(platform.now(), this.quality.level) ?? (snapshot && still(snapshot));
    this.shownTick = Math.round(moment?.tick ?? 0);
    return moment;
  }

  private queue(command: Uint8Array): number {
    const { channel, over } = this.session;
    if (!this.info || over)
      throw new Error(`a command cannot be sent while the client is ${this.status.state}`);
    if (this.info.seat === -1) throw new Error("a spectator cannot send commands");
    if (command.length > maxCommand) {
      throw new RangeError(`a command of ${command.length} bytes is over the limit of ${maxCommand}`);
    }
    if (!channel.hasRoom(command.length))
      throw new RangeError("too many commands are waiting for the server");
    const payload = new Uint8Array(command);
    return channel.outbox.push({ kind: MessageKind.UNSPECIFIED, tick: channel.commandTick, payload });
  }
}
