import type { Client } from "@rally/client";
import { byId, messageOf, setText, sleep } from "../shared/dom.js";
import type { Chat } from "./chat.js";
import { dev, type Hosts } from "./dev.js";
import type { FaultyNetwork } from "./faulty-network.js";
import { isOver } from "./overlay.js";

const dropMs = 2000;
const pollMs = 500;

/** The controls that break the link or the host. Each that is off says why. */
export class Faults {
  private hosts: Hosts | undefined;
  /** Why the hosts are not known. */
  private problem = "";
  private breaking = false;

  constructor(
    private readonly client: Client,
    network: FaultyNetwork,
    private readonly chat: Chat,
  ) {
    const delay = byId("delay", HTMLInputElement);
    delay.oninput = () => {
      network.delayMs = delay.valueAsNumber;
      setText(byId("delay-value", HTMLElement), `+${delay.value} ms`);
    };
    delay.disabled = false;
    byId("drop", HTMLElement).onclick = () => network.drop(dropMs);
    byId("kill", HTMLElement).onclick = () => this.breakHost("kill", "Killed");
    byId("drain", HTMLElement).onclick = () => this.breakHost("drain", "Draining");
    client.on("status", () => this.show());
    void this.watchHosts();
  }

  private async breakHost(route: "kill" | "drain", done: string): Promise<void> {
    this.breaking = true;
    this.show();
    try {
      this.chat.note(`${done} ${(await dev[route](this.client.info?.matchId ?? "")).node}`);
    } catch (error) {
      this.chat.note(`Could not ${route} the host: ${messageOf(error)}`);
    }
    this.breaking = false;
    this.hosts = undefined;
  }

  private async watchHosts(): Promise<void> {
    for (; !isOver(this.client.status); await sleep(pollMs)) {
      if (!this.client.info) continue;
      try {
        [this.hosts, this.problem] = [await dev.hosts(this.client.info.matchId), ""];
      } catch (error) {
        [this.hosts, this.problem] = [undefined, messageOf(error)];
      }
      this.show();
    }
  }

  private show(): void {
    const { status, info } = this.client;
    const up = status.state === "connected";
    // What was learnt before a move says nothing of the new host.
    const standby = up && this.hosts?.node === info?.node ? this.hosts?.standby : undefined;
    setText(byId("standby", HTMLElement), standby === undefined ? "–" : standby || "none");
    byId("drop", HTMLButtonElement).disabled = !up;
    for (const id of ["kill", "drain"]) byId(id, HTMLButtonElement).disabled = !standby || this.breaking;
    const unprotected = standby === "" ? "no standby yet" : "";
    setText(byId("faults-off", HTMLElement), up ? this.problem || unprotected : "");
  }
}
