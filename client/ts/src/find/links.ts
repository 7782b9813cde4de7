import { decode } from "../codec.js";
import { RallyError } from "../errors.js";
import type { Envelope, Route, Status } from "../gen/rally/wire/v1/wire_pb.js";
import { EnvelopeTable } from "../gen/tables.js";
import type { Cargo } from "../link/conn.js";
import { Link } from "../link/link.js";
import { Malformed, maxFrame } from "../wire.js";
import type { Dial, DialContext } from "./dial.js";
import { Dialer } from "./dialer.js";
import { Standby } from "./standby.js";
import { Upgrader } from "./upgrader.js";

/** How long a client that is redirected to its standby waits for the notice, before it dials as well. */
const takeoverWaitMs = 100;
/** A WebTransport link that fails sooner counts against WebTransport. Some firewalls let a flow begin, and then end it. */
const provenMs = 10_000;
/** For how long a search leaves out WebTransport, if that has failed of late. */
const webSocketAloneMs = 1000;

/** What the links need of their session. */
export interface Holder {
  /** The claim for a new link. */
  claim(): Cargo;
  /** It may throw Malformed, which costs the link, or a RallyError, which is final. */
  receive(link: Link, envelope: Envelope, now: number): void;
  searching(attempt: number, reason: string): void;
  fail(error: RallyError): void;
}

/** Keeps a session's seat on a working link, and on the best transport. It knows nothing of what is played there. */
export class Links {
  /** It holds the seat, as far as the client knows. If it goes silent, it stays open beside the search. */
  seated: Link | undefined;
  /** Its claim awaits the answer. Without a search, it is a move up from a WebSocket, and the app is not told. */
  claiming: Link | undefined;
  /** Set for as long as the app is told that the client is connecting or reconnecting. */
  private search: Dialer | undefined;
  private readonly standby: Standby;
  private readonly upgrader: Upgrader;
  /** Of the last link that was seated. */
  private last: { readonly dial: Dial; readonly epoch: number; readonly seatHoldMs: number } | undefined;

  constructor(
    private readonly context: DialContext,
    private readonly holder: Holder,
  ) {
    this.standby = new Standby(context, (epoch, now) => this.takeOver(epoch, now));
    this.upgrader = new Upgrader(context);
  }

  get searching(): boolean {
    return this.search !== undefined;
  }

  /** Sees that a search is under way. One that follows a redirect is given the time of its first attempt. */
  find(reason: string, now: number, startAt?: number): void {
    if (this.search) return;
    const { last, upgrader } = this;
    const { connectTimeoutMs, resumeTimeoutMs, maxAttempts } = this.context.settings;
    upgrader.cancel();
    const plan = {
      began: now,
      giveUpAt: now + (last ? resumeTimeoutMs || last.seatHoldMs || connectTimeoutMs : connectTimeoutMs),
      resuming: last !== undefined,
      openMs: last?.dial.openMs ?? 0,
      raceFrom: Math.min(upgrader.retryAt, now + webSocketAloneMs),
      startAt: startAt ?? now,
      // Either the owner is still there, or the standby is about to speak.
      lead: !startAt && !maxAttempts && this.standby.works ? last?.dial.endpoint : undefined,
    };
    let told = 0;
    const tell = (attempt: number) => {
      if (attempt > told) this.holder.searching(attempt, reason);
      told = attempt;
    };
    const dialer = new Dialer(this.context, plan, {
      attempt: tell,
      accepted: (winner, rival, now) => {
        this.dropLinks();
        if (rival) upgrader.adopt(rival);
        this.claimOn(winner, now);
      },
      failed: (error) => this.holder.fail(error),
    });
    this.search = dialer;
    tell(1);
  }

  /** Starts a search beside the seated link, which seems to have failed. */
  suspect(reason: string, now: number): void {
    if (this.seated) this.judge(this.seated, now);
    this.find(reason, now);
  }

  endSearch(): void {
    this.search?.stop();
    this.search = undefined;
  }

  /** Makes the link whose claim was answered the seated one. */
  seat(link: Link, epoch: number, seatHoldMs: number): void {
    this.seated?.line.close();
    this.seated = link;
    this.claiming = undefined;
    this.last = { dial: link.dial, epoch, seatHoldMs };
    link.seated = true;
    this.context.endpoints.prefer(link.dial.endpoint);
    // Whatever ended the old link, such as a change of network, may have ended this one too.
    this.standby.stop();
    if (link.lossy) this.upgrader.stop();
    this.endSearch();
  }

  /** Takes what the owner says of its own addresses and its standby's. */
  follow({ line, dial }: Link, { standby, directions }: Status, now: number): void {
    const { endpoints } = this.context;
    if (endpoints.learnHashes(directions?.certificateHashes ?? [])) this.upgrader.forgive();
    endpoints.prefer(standby ? endpoints.read(standby) : dial.endpoint);
    this.standby.aim(standby, line.transport, now);
    if (line.transport === "websocket") this.upgrader.aim(endpoints.read({ ...directions, ws: line.url }));
  }

  redirect(link: Link, to: Route | undefined, now: number): void {
    const { endpoints } = this.context;
    endpoints.prefer(endpoints.read(to));
    this.drop(link, "the match is moving", now, now + (this.standby.leadsTo(to) ? takeoverWaitMs : 0));
  }

  /** Gives up a link that has failed, and sees that another is sought. */
  lose(link: Link, reason: string, now: number): void {
    if (!this.search || link === this.claiming) this.judge(link, now);
    this.drop(link, reason, now);
  }

  /** Starts afresh, on a network of which nothing is known. */
  replace(reason: string, now: number): void {
    this.upgrader.forgive();
    this.dropLinks();
    this.find(reason, now);
  }

  stop(): void {
    this.dropLinks();
    this.standby.stop();
    this.endSearch();
  }

  /** Does what is due, but for what the seated link sends, and returns when to come back. */
  advance(now: number): number {
    for (const link of [this.seated, this.claiming]) {
      if (link && now >= link.expiry()) this.lose(link, "the link timed out", now);
    }
    if (this.seated?.narrow) this.lose(this.seated, "the link loses large packets", now);
    const better = this.settled && this.upgrader.take();
    if (better) this.claimOn(better, now);
    return Math.min(
      this.standby.advance(!this.search, now),
      this.search?.advance(now) ?? Infinity,
      this.settled ? this.upgrader.advance(now) : Infinity,
      this.claiming?.repeatClaim(now) ?? Infinity,
      this.claiming?.expiry() ?? Infinity,
      this.seated?.expiry() ?? Infinity,
    );
  }

  private get settled(): boolean {
    return !this.search && !this.claiming;
  }

  /** The old owner can commit nothing more, so its link is of no use even if it works. */
  private takeOver(epoch: number, now: number): void {
    const dial = epoch > (this.last?.epoch ?? Infinity) && this.standby.take();
    if (!dial) return;
    this.dropLinks();
    this.find("the match has moved to its standby", now);
    this.search?.stop();
    this.context.endpoints.prefer(dial.endpoint);
    this.claimOn(dial, now, true);
  }

  private claimOn(dial: Dial, now: number, stoodBy = false): void {
    const link = new Link(dial, this.holder.claim(), this.context.settings, now);
    this.claiming = link;
    link.line.listener = {
      close: (now) => this.lose(link, "the link closed", now),
      message: (data, now) => {
        try {
          if (data.length > maxFrame) throw new Malformed("an oversized frame");
          const envelope = decode(EnvelopeTable, data);
          // What a standby says has no seq. It repeats its notice until a claim arrives.
          if (!stoodBy || Number(envelope.seq) > 0) this.holder.receive(link, envelope, now);
          else if (envelope.control?.takeover) link.hurryClaim();
        } catch (error) {
          if (error instanceof RallyError) return this.holder.fail(error);
          this.context.stats.malformedFrames++;
          this.lose(link, "the server sent a malformed frame", now);
        }
      },
    };
  }

  /** Goes by how long a link lasted, now that it has failed. */
  private judge({ lossy, began }: Link, now: number): void {
    if (lossy && now - began < provenMs) this.upgrader.fail(now);
    else if (lossy) this.upgrader.forgive();
  }

  /** A claim that succeeds ends the old link, so one of the two may go with no search. */
  private drop(link: Link, reason: string, now: number, startAt?: number): void {
    link.line.close();
    if (link === this.seated) this.seated = undefined;
    if (link === this.claiming) {
      this.claiming = undefined;
      if (this.search) this.upgrader.stop();
      this.search?.retry(now);
    }
    if (!this.seated && !this.claiming) this.find(reason, now, startAt);
  }

  private dropLinks(): void {
    this.seated?.line.close();
    this.claiming?.line.close();
    this.seated = this.claiming = undefined;
    this.upgrader.stop();
  }
}
