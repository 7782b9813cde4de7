import { timestampDate } from "@bufbuild/protobuf/wkt";
import type { Result } from "../gen/rally/v1/match_pb.js";
import { MatchService } from "../gen/rally/v1/match_service_pb.js";
import { type Queue, TicketService } from "../gen/rally/v1/ticket_service_pb.js";
import { byId } from "../shared/dom.js";
import { reasonOf, span } from "./format.js";
import { idView } from "./id.js";
import type { Console, Panel } from "./panel.js";
import { linkTo } from "./route.js";
import { type Cell, Rows, textRow } from "./rows.js";

const resultsShown = 8;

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
    root: byId("queue-section", HTMLElement),
    async refresh(isCurrent) {
      const { queues } = await host.api.call(TicketService.method.listQueues, {});
      if (isCurrent()) rows.show(queues);
      return queues.length > 0 ? "" : "No queue is configured.";
    },
  };
}

export function resultsPanel(host: Console): Panel {
  const cells = (result: Result): Cell[] => [
    result.endTime ? timestampDate(result.endTime).toLocaleTimeString() : "",
    result.game,
    reasonOf(result),
    result.detail || JSON.stringify(result.data ?? {}),
  ];
  const rows = new Rows<Result>(
    byId("results", HTMLElement),
    (result) => result.id,
    ({ matchId }) => textRow(cells, idView(matchId, linkTo({ match: matchId }))),
  );
  return {
    root: byId("result-section", HTMLElement),
    async refresh(isCurrent) {
      const request = { latest: true, includeReports: true, pageSize: resultsShown };
      const { results } = await host.api.call(MatchService.method.listResults, request);
      if (isCurrent()) rows.show(results.reverse());
      return results.length > 0 ? "" : "No result is kept.";
    },
  };
}
