import { KeyService } from "../gen/rally/v1/key_service_pb.js";
import { byId, element, setText } from "../shared/dom.js";
import { type Api, hasCode } from "./api.js";
import type { Panel } from "./panel.js";

type Scope = "allocate" | "operate";

/** What the key may do. */
export class Rights implements Panel {
  readonly root = byId("scopes", HTMLElement);
  /** While they are not known, nothing is held back: the API has the last word. */
  private scopes: string[] | undefined;

  constructor(private readonly api: Api) {}

  async refresh(): Promise<string> {
    try {
      this.scopes = (await this.api.call(KeyService.method.getScopes, {})).scopes;
      setText(this.root, `Key: ${this.scopes.join(", ")}`);
    } catch (error) {
      // In a rolling upgrade, a load balancer may pass the call to an older node.
      if (!hasCode(error, "unimplemented")) throw error;
    }
    return "";
  }

  /** Says why the key may not do what takes one of some scopes. It is empty if the key may. */
  lack(...wanted: Scope[]): string {
    const may = wanted.some((scope) => this.scopes?.includes(scope) ?? true);
    return may ? "" : `needs a key with the ${wanted.join(" or ")} scope`;
  }
}

/** A button that says why, whenever it is off. */
export class Action {
  readonly button: HTMLButtonElement;
  private readonly why = element("small", "dim");
  readonly root: HTMLElement;

  constructor(label: string, className: string, onClick: () => void) {
    this.button = element("button", className, label);
    this.button.onclick = onClick;
    this.root = element("span", "action", this.why, this.button);
  }

  /** An empty reason turns it on. */
  turnOff(why: string): void {
    this.button.disabled = why !== "";
    this.button.title = why;
    setText(this.why, why);
  }
}
