import type { Client } from "@rally/client";
import { type ArenaEvent, encodeChat, maxChat } from "../arena/messages.js";
import { colorOf } from "../arena/paint.js";
import { byId, type Child, element, messageOf } from "../shared/dom.js";

const linesKept = 200;

/** The chat box, which also tells what happens to the match. */
export class Chat {
  private readonly lines = byId("chat", HTMLElement);

  constructor(client: Client) {
    const input = byId("message", HTMLInputElement);
    input.maxLength = maxChat;
    byId("say", HTMLFormElement).onsubmit = (event) => {
      event.preventDefault();
      try {
        if (input.value.trim()) client.send(encodeChat(input.value));
        input.value = "";
        input.blur();
      } catch (error) {
        this.note(messageOf(error));
      }
    };
    addEventListener("keydown", (event) => {
      if (event.key === "Escape") input.blur();
      if (event.key !== "Enter" || event.target !== document.body) return;
      event.preventDefault();
      input.focus();
    });
  }

  react(event: ArenaEvent): void {
    if (event.type === "chat") {
      const name = element("strong", "", event.name);
      name.style.color = colorOf(event.seat);
      this.add("said", name, " ", event.text);
    } else if (event.type === "error") this.note(event.text);
    else if (event.type === "join") this.note(`${event.name} joined`);
    else if (event.type === "leave") this.note(`${event.name} left`);
    else if (event.type === "round") this.note(`${event.name} won the round`);
    else if (event.type === "over") this.note(`${event.name} won the match`);
  }

  note(text: string): void {
    this.add("dim", text);
  }

  private add(className: string, ...children: Child[]): void {
    this.lines.append(element("li", className, ...children));
    if (this.lines.childElementCount > linesKept) this.lines.firstElementChild?.remove();
    this.lines.scrollTop = this.lines.scrollHeight;
  }
}
