import { LinkLevel, type Match, MatchState, type Seat } from "../gen/rally/v1/match_pb.js";
import { MatchService } from "../gen/rally/v1/match_service_pb.js";
import { byId, element, setText } from "../shared/dom.js";
import { Plot } from "../shared/plot.js";
import { ApiError } from "./api.js";
import { standbyOf, words } from "./format.js";
import type { Console, Panel } from "./panel.js";
import { type Cell, type Row, Rows, setCell, type Tone } from "./rows.js";
import { Spectator } from "./spectator.js";

const movesShown = 5;

const tones: Partial<Record<LinkLevel, Tone>> = {
  [LinkLevel.GOOD]: "good",
  [LinkLevel.FAIR]: "fair",
  [LinkLevel.POOR]: "poor",
  [LinkLevel.BAD]: "bad",
};

/** The chosen match: where it runs, where it has moved, and each player's link. */
export class MatchDetail implements Panel {
  matchId = "";
  private last: Match | undefined;
  private readonly root = byId("detail", HTMLElement);
  private readonly moves = byId("moves", HTMLElement);
  private readonly end = byId("end", HTMLButtonElement);
  private readonly watch = byId("watch", HTMLButtonElement);
  private readonly spectator = new Spectator(this.watch);
  private readonly seats = new Rows<Seat>(
    byId("seats", HTMLElement),
    (seat) => `${this.matchId} ${seat.playerId}`,
    seatRow,
  );

  constructor(private readonly host: Console) {
    this.end.onclick = () => {
      const { matchId } = this;
      if (!confirm(`End match ${matchId} for all of its players?`)) return;
      host.act(() => host.api.call(MatchService.method.endMatch, { matchId }));
    };
    this.watch.onclick = () => host.act(() => this.toggleWatching());
  }

  choose(matchId: string): void {
    if (matchId === this.matchId) return;
    this.matchId = matchId;
    this.last = undefined;
    this.moves.replaceChildren();
    this.spectator.stop();
    // Until the new match is shown, the buttons would act on one that the operator cannot see.
    this.setVisible(false);
    this.host.act(async () => {});
  }

  async refresh(): Promise<void> {
    const { matchId } = this;
    if (!matchId || this.last?.state === MatchState.ENDED) return;
    try {
      const { match } = await this.host.api.call(MatchService.method.getMatch, { matchId });
      if (match?.id === this.matchId) this.show(match);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "not_found")) throw error;
      if (matchId === this.matchId) this.choose("");
    }
  }

  private async toggleWatching(): Promise<void> {
    if (this.spectator.watching) return this.spectator.stop();
    const { matchId } = this;
    const { token } = await this.host.api.call(MatchService.method.spectate, { matchId });
    if (matchId === this.matchId) this.spectator.start(token);
  }

  private setVisible(visible: boolean): void {
    this.root.hidden = !visible;
    byId("no-detail", HTMLElement).hidden = visible;
  }

  private show(match: Match): void {
    if (this.last && match.epoch < this.last.epoch) return;
    if (this.last && match.epoch > this.last.epoch) this.noteMove(this.last, match);
    this.last = match;
    this.setVisible(true);
    const figures: Record<string, Cell> = {
      id: match.id,
      state: words(MatchState[match.state]),
      node: match.node || "–",
      standby: standbyOf(match),
      epoch: match.epoch,
      tick: match.tick,
    };
    for (const [name, cell] of Object.entries(figures)) setCell(byId(`detail-${name}`, HTMLElement), cell);
    this.end.disabled = match.state === MatchState.ENDED;
    this.watch.hidden = match.game !== "arena" || match.state === MatchState.ENDED;
    this.seats.show(match.seats);
  }

  private noteMove(from: Match, to: Match): void {
    const text = `${new Date().toLocaleTimeString()}: moved from ${from.node} to ${to.node}`;
    this.moves.prepend(element("li", "", text));
    this.moves.children.item(movesShown)?.remove();
  }
}

function seatRow(): Row<Seat> {
  const [player, transport, level] = [element("td"), element("td"), element("td")];
  const [rtt, jitter, loss] = [plotCell("#4fd8ff", 50), plotCell("#b69cff", 20), plotCell("#ff647c", 10)];
  return {
    root: element("tr", "", player, transport, level, rtt.root, jitter.root, loss.root),
    update({ playerId, connected, link }) {
      setCell(player, playerId);
      setCell(transport, connected ? (link?.transport ?? "") : ["away", "poor"]);
      setCell(level, link ? [words(LinkLevel[link.level]), tones[link.level] ?? ""] : "–");
      rtt.update(link?.rttMs);
      jitter.update(link?.jitterMs);
      loss.update(link && link.loss * 100);
    },
  };
}

function plotCell(color: string, floor: number): Row<number | undefined> {
  const plot = new Plot(color, floor);
  const text = element("span");
  return {
    root: element("td", "", plot.canvas, text),
    update(value) {
      setText(text, value?.toFixed(1) ?? "–");
      plot.add(value ?? 0);
    },
  };
}
