import { type Match, MatchState } from "../../gen/rally/v1/match_pb.js";
import { MatchService } from "../../gen/rally/v1/match_service_pb.js";
import { element } from "../../shared/dom.js";
import { ownerOf, standbyOf, stateOf, when } from "../format.js";
import { idView } from "../id.js";
import { notify } from "../notices.js";
import { Action } from "../rights.js";
import { type Cell, Figures } from "../rows.js";
import type { MakePart } from "./part.js";

const movesShown = 5;

/** What the match is, where it runs, and where it has moved while the page was open. */
export const overview: MakePart = (host, matchId) => {
  const end = new Action("End match", "danger", () => {
    if (!confirm(`End match ${matchId} for all of its players?`)) return;
    host.act(`end match ${matchId}`, async () => {
      await host.api.call(MatchService.method.endMatch, { matchId });
      notify(`Match ${matchId} has ended.`, "good");
    });
  });
  const [figures, facts] = [new Figures("figures"), new Figures("facts")];
  const moves = element("ol", "moves");
  const title = element("div", "title", element("h2", "", "Match ", idView(matchId)), end.root);
  let last: Match | undefined;
  return {
    root: element("section", "panel overview", title, figures.root, facts.root, moves),
    show(match) {
      if (last && match.node && match.epoch > last.epoch) {
        const move = last.node ? `moved from ${last.node} to ${match.node}` : `woke on ${match.node}`;
        moves.prepend(element("li", "", `${new Date().toLocaleTimeString()}: ${move}`));
        moves.children.item(movesShown)?.remove();
      }
      if (!last || match.epoch >= last.epoch) last = match;
      figures.show({
        State: stateOf(match),
        Owner: ownerOf(match),
        Standby: standbyOf(match),
        Epoch: match.epoch,
        Tick: String(match.fullTick || match.tick),
      });
      facts.show(factsOf(match));
      end.turnOff(match.result ? "it has ended" : host.rights.lack("allocate", "operate"));
    },
  };
};

function factsOf(match: Match): Record<string, Cell> {
  const pairs = (map: Record<string, string>) =>
    Object.entries(map)
      .map((pair) => pair.join("="))
      .sort()
      .join("\n");
  const taken = `${match.seats.length} of ${match.maxSeats} taken`;
  const isUnreachable = match.state === MatchState.UNREACHABLE;
  return {
    Problem: isUnreachable ? ["No node that has this match answers. It goes on if one returns.", "bad"] : "",
    Game: `${match.game}, version ${match.gameVersion}`,
    Seats: match.locked && !match.result ? `${taken}, and locked by the game` : taken,
    "Room code": match.roomCode,
    Queue: match.queue,
    Region: match.region,
    Labels: pairs(match.labels),
    Attributes: pairs(match.attributes),
    Created: when(match.createTime),
    Parked: when(match.parkTime),
    Wakes: when(match.wakeTime),
    Parking: match.parkingError && [match.parkingError, "bad"],
    Rewinds: match.rewinds ? [`${match.rewinds}, to a stored checkpoint`, "poor"] : "",
  };
}
