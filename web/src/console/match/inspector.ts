import type { EntityState, GetMatchStateResponse } from "../../gen/rally/v1/inspection_pb.js";
import { MatchService } from "../../gen/rally/v1/match_service_pb.js";
import { element, input, setText } from "../../shared/dom.js";
import { count, jsonOf } from "../format.js";
import { amendRoute, route } from "../route.js";
import { Rows, table, textRow } from "../rows.js";
import type { MakePart } from "./part.js";
import { Reading } from "./reading.js";

const entitiesShown = 200;

/** The game's state: as it is, or from the replay at any tick. It asks for nothing until a tick is chosen. */
export const inspector: MakePart = (host, matchId) => {
  const [slider, field] = [input("range", "Scrub through the match"), input("number", "Tick")];
  const latest = element("button", "", "Latest");
  const find = input("search", "Entities that contain");
  const [heading, note, body, state] = [
    element("h2", "", "State"),
    element("p", "dim"),
    element("tbody"),
    element("pre"),
  ];
  const rows = new Rows<EntityState>(
    body,
    ({ id }) => `${id}`,
    () => textRow(cellsOf),
  );
  const reading = new Reading(
    note,
    (at: { tick?: bigint }) => host.api.call(MatchService.method.getMatchState, { matchId, ...at }),
    show,
  );
  let shown: GetMatchStateResponse | undefined;
  let lastTick = "0";

  function show(reply: GetMatchStateResponse | undefined): string {
    shown = reply;
    const fitting = (reply?.entities ?? []).filter((entity) =>
      cellsOf(entity).join(" ").includes(find.value),
    );
    rows.show(fitting.slice(0, entitiesShown));
    setText(heading, reply ? `State at tick ${reply.tick}` : "State");
    setText(state, jsonOf(reply?.state, 2));
    return reply ? remarksOn(reply, fitting.length) : "";
  }

  function follow(): void {
    const { tick = "" } = route();
    slider.max = field.max = lastTick;
    for (const control of [slider, field]) {
      if (tick === "latest" || control !== document.activeElement)
        control.value = tick === "latest" ? lastTick : tick;
    }
    find.hidden = tick === "";
    if (tick === "latest") reading.want({}, lastTick);
    else if (/^\d{1,19}$/.test(tick)) reading.want({ tick: BigInt(tick) });
    else setText(note, "Choose a tick, here or in the timeline, or follow the latest.");
  }

  function choose(tick: string): void {
    amendRoute({ tick });
    follow();
  }

  slider.min = field.min = "0";
  slider.oninput = () => choose(slider.value);
  field.oninput = () => field.value && field.checkValidity() && choose(`${field.valueAsNumber}`);
  field.onfocus = () => route().tick === "latest" && choose(field.value);
  latest.onclick = () => choose("latest");
  find.oninput = () => shown && setText(note, show(shown));
  const controls = element("div", "filters", slider, field, latest);
  const entities = element("div", "scrolls", table(["Entity", "Type", "Seen by", "Value"], body));
  return {
    root: element("section", "panel inspector", heading, controls, note, find, entities, state),
    show(match) {
      lastTick = `${match.result?.fullTick || match.fullTick || match.tick}`;
      follow();
    },
  };
};

function cellsOf({ id, type, hidden, value }: EntityState): string[] {
  return [`${id}`, type, hidden ? "some" : "all", jsonOf(value)];
}

function remarksOn(
  { note, redacted, entitiesLeftOut, state }: GetMatchStateResponse,
  fitting: number,
): string {
  return [
    note && `An earlier tick is shown: ${note}.`,
    fitting > entitiesShown && `These are the first ${entitiesShown} of ${fitting} entities.`,
    entitiesLeftOut > 0 &&
      `The node left out ${count(entitiesLeftOut, "entity", "entities")}: "rally replay state" has all.`,
    redacted && "This is what a spectator sees. Hidden state needs a key with the operate scope.",
    !redacted && !state && "The whole state is shown only if its save is typed or JSON, and at most 1 MiB.",
  ]
    .filter(Boolean)
    .join(" ");
}
