import { type Client, Lockstep, RequestError, type Status, TypedClient } from "@rally/client";
import type { Game, Part } from "./gen/parts.js";
import { mix, tally } from "./tally.js";
import { fromHex, type Say, toHex } from "./words.js";

function fieldsOf({ step, x, level, lit, kind, name, tags }: Readonly<Part>): string {
  return [step, x * 4, level, Number(lit), kind, toHex(name), tags.join(",") || "-"].join(":");
}

/** A client, from before it connects. */
export class Seat {
  private readonly parts: TypedClient<Game> | undefined;
  private readonly lockstep: Lockstep<Buffer> | undefined;
  private hasConnected = false;
  private hasEnded = false;

  constructor(
    private readonly client: Client,
    game: string,
    private readonly say: Say,
  ) {
    if (client instanceof TypedClient) this.parts = client;
    if (game === "tally") this.lockstep = new Lockstep(client, tally(say));
    if (this.parts) this.parts.onEvent("Note", ({ count, text }) => say("note", count, toHex(text)));
    else client.on("event", ({ payload }) => say("event", toHex(payload)));
    client.on("resync", () => say("resync"));
    client.on("round", ({ number }) => say("round", number));
    client.on("status", (status) => this.report(status));
    client.on("end", ({ reason, result }) => {
      this.hasEnded = true;
      say("ended", reason, toHex(result));
    });
  }

  obey(verb: string, [first = "", second, third]: string[]): void {
    const { client, parts, say } = this;
    switch (verb) {
      case "send":
        this.offer(() => client.send(fromHex(first)));
        break;
      case "input":
        this.offer(() => client.setInput(fromHex(first)));
        break;
      case "steer":
        this.offer(() => parts?.setInput({ x: Number(first), y: Number(second) }));
        break;
      case "request":
        this.answer(first, client.request(fromHex(second)), (reply) => [toHex(reply)]);
        break;
      case "order": {
        const receipt = parts?.request("Order", { count: Number(second), text: fromHex(third).toString() });
        this.answer(first, receipt, ({ count, text }) => [count, toHex(text)]);
        break;
      }
      case "look":
        say("view", ...this.view());
        break;
      case "stats":
        say("stats", client.info?.epoch ?? 0, client.stats.inputsSent, client.stats.hashMismatches);
        break;
      case "spoil":
        if (this.lockstep?.state) mix(this.lockstep.state, 1);
        say("spoiled");
        break;
      case "leave":
        void client.leave();
        break;
      case "close":
        client.close();
        break;
      default:
        throw new Error(`${verb} is not in the line protocol`);
    }
  }

  /** A failure before the first connection is told by the call that joins. */
  private report({ state, error }: Status): void {
    this.hasConnected ||= state === "connected";
    if (!this.hasConnected || this.hasEnded) return;
    if (error) this.say("failed", error.code, error.endReason || "-");
    else this.say(state);
  }

  private view(): string[] {
    if (this.parts) return Array.from(this.parts.all("Part"), ([id, part]) => `${id}:${fieldsOf(part)}`);
    return Array.from(this.client.snapshot?.entities ?? [], ([id, data]) => `${id}:${toHex(data)}`);
  }

  private offer(call: () => void): void {
    try {
      call();
    } catch (error) {
      this.say("declined", String(error));
    }
  }

  private answer<T>(id: string, reply: Promise<T> | undefined, wordsOf: (reply: T) => Parameters<Say>): void {
    reply?.then(
      (value) => this.say("reply", id, "ok", ...wordsOf(value)),
      (error: unknown) => {
        if (!(error instanceof RequestError)) this.say("declined", String(error));
        else if (error.code === "refused") this.say("reply", id, error.code, toHex(error.message));
        else this.say("reply", id, error.code);
      },
    );
  }
}
