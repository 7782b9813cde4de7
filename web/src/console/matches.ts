import type { Match } from "../gen/rally/v1/match_pb.js";
import { MatchService } from "../gen/rally/v1/match_service_pb.js";
import { byId } from "../shared/dom.js";
import { hasCode } from "./api.js";
import { age, ownerOf, standbyOf, stateOf } from "./format.js";
import { idView } from "./id.js";
import { Pager } from "./pager.js";
import type { Console, Panel } from "./panel.js";
import { filters, linkTo, type Route } from "./route.js";
import { type Cell, Rows, textRow } from "./rows.js";

const pageSize = 15;
/** The API may give an empty page that is not the last. This many are passed over in one refresh. */
const emptyPagesSkipped = 20;

/** The list of matches, with its search and filters. */
export class MatchList implements Panel {
  readonly root = byId("match-section", HTMLElement);
  private readonly form = byId("filters", HTMLFormElement);
  private readonly pager: Pager;
  private wanted: Route = {};
  private readonly rows = new Rows<Match>(
    byId("matches", HTMLElement),
    (match) => match.id,
    ({ id }) => textRow((match) => this.cells(match), idView(id, linkTo({ ...this.wanted, match: id }))),
  );

  constructor(private readonly host: Console) {
    this.pager = new Pager(byId("match-pages", HTMLElement), host.refresh);
    this.form.onsubmit = this.form.onchange = (event) => {
      event.preventDefault();
      const fields = new FormData(this.form);
      location.hash = linkTo(
        Object.fromEntries(filters.map((name) => [name, `${fields.get(name) ?? ""}`.trim()])),
      );
    };
  }

  filter(wanted: Route): void {
    if (linkTo(wanted) === linkTo(this.wanted)) return;
    this.wanted = wanted;
    for (const input of Array.from(this.form.querySelectorAll("input"))) {
      const value = wanted[input.name as keyof Route] ?? "";
      if (input.type !== "checkbox") input.value = value;
      else
        Object.assign(input, { checked: Boolean(value || wanted.search), disabled: Boolean(wanted.search) });
    }
    this.pager.reset();
    this.rows.show([]);
    this.root.querySelector(".note")?.replaceChildren("Searching…");
  }

  async refresh(isCurrent: () => boolean): Promise<string> {
    if (this.wanted.label?.includes("=") === false) return "Write the label as name=value.";
    try {
      const [named, { matches, nextPageToken }] = await Promise.all([this.byMatchId(), this.page()]);
      if (!isCurrent()) return "";
      const found = [...named, ...matches.filter(({ id }) => id !== named[0]?.id)];
      if (found.length === 0 && !nextPageToken && this.pager.turnBack()) return this.refresh(isCurrent);
      this.rows.show(found);
      this.pager.setNext(nextPageToken);
      if (found.length > 0) return "";
      return nextPageToken ? "None so far. Next searches on." : this.noneFound();
    } catch (error) {
      if (!hasCode(error, "invalid_argument")) throw error;
      return "The search or the label is longer than any can be.";
    }
  }

  private async byMatchId(): Promise<Match[]> {
    const matchId = this.wanted.search;
    if (!matchId || this.pager.token) return [];
    try {
      const { match } = await this.host.api.call(MatchService.method.getMatch, { matchId });
      return match ? [match] : [];
    } catch (error) {
      if (hasCode(error, "not_found")) return [];
      throw error;
    }
  }

  private async page() {
    const { search, game, node, queue, label, ended } = this.wanted;
    const [key = "", ...value] = (label ?? "").split("=");
    const labels = label ? { [key.trim()]: value.join("=").trim() } : {};
    const includeEnded = Boolean(ended || search);
    const request = { pageSize, playerId: search, game, node, queue, labels, includeEnded };
    for (let skipped = 0, pageToken = this.pager.token; ; skipped++) {
      const page = await this.host.api.call(MatchService.method.listMatches, { ...request, pageToken });
      if (page.matches.length > 0 || !page.nextPageToken || skipped === emptyPagesSkipped) return page;
      pageToken = page.nextPageToken;
    }
  }

  private noneFound(): string {
    const { search, game, node, queue, label, ended } = this.wanted;
    if (game || node || queue || label) return "No match fits these filters.";
    if (search) return "No match that is still kept has this id, or had a player with it.";
    return ended ? "No match is running, and no result is kept." : "No match is running.";
  }

  private cells(match: Match): Cell[] {
    return [
      match.game,
      stateOf(match, this.host.silentNodes),
      `${match.seats.length}/${match.maxSeats}${match.locked && !match.result ? " locked" : ""}`,
      ownerOf(match),
      standbyOf(match),
      age(match.createTime),
    ];
  }
}
