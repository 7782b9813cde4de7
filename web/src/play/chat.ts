import type { Client } from "@rally/client";
import { type ArenaEvent, encodeChat, maxChat } from "../arena/messages.js";
import { colorOf } from "../arena/paint.js";
import { byId, type Child, element } from "../shared/dom.js";
import { isOver } from "./overlay.js";
import { Roster } from "./roster.js";

const linesKept = 200;

interface Pending {
  readonly line: HTMLElement;
  readonly mark: HTMLElement;
}

/** The chat box, which also tells what happens to the match. */
export class Chat {
  private readonly lines = byId("chat", HTMLElement);
  private readonly roster: Roster;
  /** The player's own lines, oldest first. The game answers each in turn, with the line or an error. */
  private readonly pending: Pending[] = [];

  constructor(private readonly client: Client) {
    this.roster = new Roster(client, (news) => this.note(news));
    const input = byId("message", HTMLInputElement);
    input.maxLength = maxChat;
    input.disabled = false;
    byId("say", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      if (input.value.trim()) this.say(input.value);
      input.value = "";
      input.blur();
    };
    client.on("status", (status) => isOver(status) && giveUp(this.pending.splice(0), "not sent"));
    client.on("resync", () => {
      giveUp(this.pending.splice(0), "may not have been sent");
      this.note("Back in your seat. Earlier chat is not shown.");
    });
  }

  react(event: ArenaEvent): void {
    if (event.type === "chat") {
      if (event.seat === this.client.info?.seat) this.pending.shift()?.line.remove();
      const name = element("bdi", "", this.roster.nameIn(event));
      name.style.color = colorOf(event.seat);
      this.add("said", name, " ", event.text);
    } else if (event.type === "error") giveUp(this.pending.splice(0, 1), `not sent: ${event.text}`);
    else if (event.type === "round") this.note(`${this.roster.nameIn(event)} won the round ★`);
    else if (event.type === "over") this.note(`${this.roster.nameIn(event)} won the match`);
  }

  note(text: string): void {
    this.add("dim", text);
  }

  private say(text: string): void {
    const mark = element("small", "", "sending…");
    const pending = { line: this.add("pending", element("bdi", "", "You"), " ", text, " ", mark), mark };
    try {
      this.client.send(encodeChat(text));
      this.pending.push(pending);
    } catch {
      giveUp([pending], "not sent");
    }
  }

  private add(className: string, ...children: Child[]): HTMLElement {
    const line = element("li", className, ...children);
    this.lines.append(line);
    if (this.lines.childElementCount > linesKept) this.lines.firstElementChild?.remove();
    this.lines.scrollTop = this.lines.scrollHeight;
    return line;
  }
}

function giveUp(lines: readonly Pending[], why: string): void {
  for (const { line, mark } of lines) {
    line.className = "unsent";
    mark.textContent = why;
  }
}
