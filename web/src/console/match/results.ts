import type { Result } from "../../gen/rally/v1/match_pb.js";
import { MatchService } from "../../gen/rally/v1/match_service_pb.js";
import { element, setText } from "../../shared/dom.js";
import { reasonOf, when } from "../format.js";
import { Figures, Rows } from "../rows.js";
import type { MakePart } from "./part.js";

/** The API lists the reports of all matches together, so a match's are picked from this many of the latest. */
const resultsSearched = 1000;
const reportsKept = 200;

const whole = ({ data }: Result) => JSON.stringify(data ?? {}, null, 2);

/** How the match ended, with all of its data. */
export const result: MakePart = () => {
  const facts = new Figures("facts");
  const data = element("pre");
  const root = element("section", "panel result", element("h2", "", "Result"), facts.root, data);
  return {
    root,
    show({ result }) {
      root.hidden = !result;
      if (!result) return;
      facts.show({ Reason: reasonOf(result), Detail: result.detail, Ended: when(result.endTime) });
      setText(data, whole(result));
    },
  };
};

/** What the game has reported of its rounds. */
export const reports: MakePart = (host, matchId) => {
  const list = element("div");
  const gap = element("p", "dim");
  const root = element("section", "panel reports", element("h2", "", "Round reports"), gap, list);
  const rows = new Rows<Result>(list, (report) => report.id, reportRow);
  const found = new Map<number, Result>();
  let after = "";
  let isComplete = false;
  root.hidden = true;
  return {
    root,
    async show(match) {
      if (isComplete) return;
      const request = { includeReports: true, pageSize: resultsSearched, latest: !after, after };
      const page = await host.api.call(MatchService.method.listResults, request);
      after = page.cursor;
      isComplete = match.result !== undefined && page.results.length === 0;
      for (const one of page.results) if (one.matchId === matchId && one.report) found.set(one.report, one);
      for (const old of [...found.keys()].slice(0, -reportsKept)) found.delete(old);
      const [first = 0] = found.keys();
      root.hidden = first === 0;
      setText(gap, first > 1 ? `Those before report ${first} are too far back to be shown.` : "");
      rows.show([...found.values()]);
    },
  };
};

function reportRow(report: Result) {
  const title = `Report ${report.report}: round ${report.round}, tick ${report.fullTick}, ${when(report.endTime)}`;
  const root = element("details", "", element("summary", "", title), element("pre", "", whole(report)));
  return { root, update() {} };
}
