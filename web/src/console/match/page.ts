import { MatchService } from "../../gen/rally/v1/match_service_pb.js";
import { byId } from "../../shared/dom.js";
import { hasCode } from "../api.js";
import type { Console, Panel } from "../panel.js";
import { linkTo, type Route } from "../route.js";
import { inspector } from "./inspector.js";
import { overview } from "./overview.js";
import type { MakePart, Part } from "./part.js";
import { reports, result } from "./results.js";
import { seats } from "./seats.js";
import { spectator } from "./spectator.js";
import { timeline } from "./timeline.js";

/** The page's cards, in the order in which they fill its columns. */
const cards: MakePart[] = [overview, seats, timeline, inspector, result, reports, spectator];

/** One match, at a URL of its own. */
export class MatchPage implements Panel {
  readonly root = byId("match", HTMLElement);
  private readonly grid = byId("match-cards", HTMLElement);
  private matchId = "";
  private parts: Part[] = [];

  constructor(private readonly host: Console) {}

  /** An empty id closes the page. `from` is the list that it leads back to. */
  open(matchId: string, from: Route): void {
    byId("back", HTMLAnchorElement).href = linkTo(from);
    if (matchId === this.matchId) return;
    for (const part of this.parts) part.close?.();
    this.matchId = matchId;
    this.parts = matchId ? cards.map((make) => make(this.host, matchId)) : [];
    this.grid.replaceChildren(...this.parts.map((part) => part.root));
    this.grid.hidden = true;
    this.root.hidden = !matchId;
    this.root.querySelector(".note")?.replaceChildren("Loading…");
  }

  async refresh(isCurrent: () => boolean): Promise<string> {
    try {
      const { match } = await this.host.api.call(MatchService.method.getMatch, { matchId: this.matchId });
      if (!match || !isCurrent()) return "";
      this.grid.hidden = false;
      await Promise.all(this.parts.map((part) => part.show(match)));
      return "";
    } catch (error) {
      if (!hasCode(error, "not_found", "invalid_argument")) throw error;
      if (isCurrent()) this.grid.hidden = true;
      return "There is no match with this id, or its result is no longer kept.";
    }
  }
}
