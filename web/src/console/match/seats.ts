import { LinkLevel, MatchState, type Seat } from "../../gen/rally/v1/match_pb.js";
import { element, setText } from "../../shared/dom.js";
import { Plot } from "../../shared/plot.js";
import { words } from "../format.js";
import { idView } from "../id.js";
import { linkTo } from "../route.js";
import { type Cell, type Row, Rows, setCell, type Tone, table } from "../rows.js";
import type { MakePart } from "./part.js";

const tones: Partial<Record<LinkLevel, Tone>> = {
  [LinkLevel.GOOD]: "good",
  [LinkLevel.FAIR]: "fair",
  [LinkLevel.POOR]: "poor",
  [LinkLevel.BAD]: "bad",
};

/** The players, each with the link that it has now. */
export const seats: MakePart = () => {
  const headings = ["Player", "Team", "Link", "RTT, ms", "Jitter, ms", "Loss, %"];
  const body = element("tbody");
  const empty = element("p", "dim");
  let state = MatchState.UNSPECIFIED;
  const rows = new Rows<Seat>(
    body,
    (seat) => seat.playerId,
    (seat) => seatRow(seat.playerId, () => state),
  );
  return {
    root: element("section", "panel seats", element("h2", "", "Players"), table(headings, body), empty),
    show(match) {
      state = match.state;
      rows.show(match.seats);
      const none = match.result ? "No seat was taken at the end." : "No seat is taken.";
      setText(empty, match.seats.length > 0 ? "" : none);
    },
  };
};

/** Says why a seat has no link to show. */
function withoutLink({ connected, link }: Seat, state: MatchState): Cell | undefined {
  if (state === MatchState.ENDED) return "–";
  if (state === MatchState.UNREACHABLE) return "unknown";
  if (!connected || state === MatchState.PARKED) return ["away", "poor"];
  return link?.rttMs ? undefined : "not measured";
}

function seatRow(playerId: string, state: () => MatchState): Row<Seat> {
  const player = element("td", "", idView(playerId, linkTo({ search: playerId })));
  const [team, level] = [element("td"), element("td")];
  const [rtt, jitter, loss] = [plotCell("#4fd8ff", 50), plotCell("#b69cff", 20), plotCell("#ff647c", 10)];
  return {
    root: element("tr", "", player, team, level, rtt.root, jitter.root, loss.root),
    update(seat) {
      const why = withoutLink(seat, state());
      const link = why ? undefined : seat.link;
      setCell(team, seat.team);
      if (link)
        setCell(level, [`${link.transport}, ${words(LinkLevel[link.level])}`, tones[link.level] ?? ""]);
      else setCell(level, why ?? "");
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
      plot.add(value);
    },
  };
}
