import { timestampDate } from "@bufbuild/protobuf/wkt";
import { EndReason, type Match, type Result } from "../gen/rally/v1/match_pb.js";
import { MatchService } from "../gen/rally/v1/match_service_pb.js";
import { type Queue, TicketService } from "../gen/rally/v1/ticket_service_pb.js";
import { byId } from "../shared/dom.js";
import type { MatchDetail } from "./detail.js";
import { age, span, standbyOf, words } from "./format.js";
import { Pager } from "./pager.js";
import type { Console, Panel } from "./panel.js";
import { type Cell, type Row, Rows, textRow } from "./rows.js";

const matchesOnPage = 15;
const resultsShown = 8;
const faults = [EndReason.GAME_ERROR, EndReason.SHUT_DOWN, EndReason.LOST];

export function matchesPanel(host: Console, detail: MatchDetail): Panel {
  const rows = new Rows<Match>(
    byId("matches", HTMLElement),
    (match) => match.id,
    (match) => matchRow(match.id, detail),
  );
  const pager = new Pager(byId("match-pages", HTMLElement), () => host.act(async () => {}));
  return {
    async refresh() {
      const pageToken = pager.token;
      const page = await host.api.call(MatchService.method.listMatches, {
        pageSize: matchesOnPage,
        pageToken,
      });
      if (pageToken !== pager.token) return;
      if (!detail.matchId && page.matches[0]) detail.choose(page.matches[0].id);
      rows.show(page.matches);
      pager.setNext(page.nextPageToken);
    },
  };
}

function matchRow(id: string, detail: MatchDetail): Row<Match> {
  const { root, update } = textRow<Match>((match) => [
    match.id,
    match.game,
    `${match.seats.length}/${match.maxSeats}`,
    match.node,
    standbyOf(match),
    match.epoch,
    age(match.createTime),
  ]);
  root.tabIndex = 0;
  root.onclick = () => detail.choose(id);
  root.onkeydown = (event) => {
    if (event.key === "Enter") detail.choose(id);
  };
  return {
    root,
    update(match) {
      update(match);
      root.ariaCurrent = String(id === detail.matchId);
    },
  };
}

export function queuesPanel(host: Console): Panel {
  const cells = (queue: Queue): Cell[] => [
    queue.name,
    queue.game,
    `${queue.teams} × ${queue.teamSize}${queue.backfill ? ", backfill" : ""}`,
    queue.tickets,
    queue.tickets ? span(Number(queue.longestWait?.seconds ?? 0)) : "–",
  ];
  const rows = new Rows<Queue>(
    byId("queues", HTMLElement),
    (queue) => queue.name,
    () => textRow(cells),
  );
  return {
    async refresh() {
      rows.show((await host.api.call(TicketService.method.listQueues, {})).queues);
    },
  };
}

export function resultsPanel(host: Console): Panel {
  const cells = (result: Result): Cell[] => [
    result.endTime ? timestampDate(result.endTime).toLocaleTimeString() : "",
    result.matchId,
    result.game,
    [words(EndReason[result.reason]), faults.includes(result.reason) ? "bad" : ""],
    result.detail || JSON.stringify(result.data ?? {}),
  ];
  const rows = new Rows<Result>(
    byId("results", HTMLElement),
    (result) => result.id,
    () => textRow(cells),
  );
  return {
    async refresh() {
      const page = await host.api.call(MatchService.method.listResults, {
        latest: true,
        pageSize: resultsShown,
      });
      rows.show(page.results.reverse());
    },
  };
}
