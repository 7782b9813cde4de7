import type { MessageInitShape } from "@bufbuild/protobuf";
import {
  type GetMatchTimelineRequestSchema,
  type GetMatchTimelineResponse,
  type Happening,
  HappeningKind,
} from "../../gen/rally/v1/inspection_pb.js";
import { MatchService } from "../../gen/rally/v1/match_service_pb.js";
import { element, input } from "../../shared/dom.js";
import { jsonOf, words } from "../format.js";
import { legible } from "../id.js";
import { Pager } from "../pager.js";
import { amendRoute, route } from "../route.js";
import { table } from "../rows.js";
import type { MakePart } from "./part.js";
import { Reading } from "./reading.js";

type Request = MessageInitShape<typeof GetMatchTimelineRequestSchema>;

/** The kinds that come in floods, and are listed only when asked for. */
const extras: Record<string, HappeningKind[]> = {
  Commands: [HappeningKind.COMMAND, HappeningKind.REPLY],
  Events: [HappeningKind.EVENT],
  Inputs: [HappeningKind.INPUT],
};
const everyKind = Object.values(HappeningKind).filter((kind) => typeof kind === "number");
const usualKinds = everyKind.filter((kind) => kind && !Object.values(extras).flat().includes(kind));

/** What happened, from the replay. Each tick leads to the state at that tick. */
export const timeline: MakePart = (host, matchId) => {
  const player = input("search", "Player id");
  const from = Object.assign(input("number", "From tick"), { min: "0" });
  const boxes = Object.entries(extras).map(([name, kinds]) => ({
    name,
    kinds,
    box: input("checkbox", name),
  }));
  const labels = boxes.map(({ name, box }) => element("label", "", box, ` ${name}`));
  const form = element("form", "filters", player, from, ...labels, element("button", "", "Read"));
  const [pages, note, body] = [element("nav"), element("p", "dim", "Reading the replay…"), element("tbody")];
  const pager = new Pager(pages, read);
  const reading = new Reading(
    note,
    (request: Request) => host.api.call(MatchService.method.getMatchTimeline, request),
    show,
  );
  let filter: Request = {};
  let submits = 0;
  let hasEnded = false;

  function read(): void {
    reading.want({ ...filter, matchId, pageToken: pager.token }, `${submits} ${hasEnded}`);
  }

  function submit(): void {
    const kinds = [...usualKinds, ...boxes.flatMap(({ box, kinds }) => (box.checked ? kinds : []))];
    filter = { kinds, playerId: player.value.trim(), fromTick: BigInt(Math.trunc(from.valueAsNumber) || 0) };
    submits++;
    pager.reset();
  }

  function show(page: GetMatchTimelineResponse | undefined): string {
    body.replaceChildren(...(page?.happenings ?? []).map((happening) => row(happening, host.refresh)));
    pager.setNext(page?.nextPageToken ?? "");
    return page ? remarksOn(page) : "";
  }

  const { search, player: named = search === matchId ? "" : search } = route();
  player.value = named ?? "";
  submit();
  form.onsubmit = form.onchange = (event) => {
    event.preventDefault();
    if (!form.reportValidity()) return;
    amendRoute({ player: player.value.trim() });
    submit();
    read();
  };
  const title = element("div", "title", element("h2", "", "Timeline"), pages);
  const happenings = element("div", "scrolls", table(["Tick", "What", "Who", "Detail"], body));
  return {
    root: element("section", "panel timeline", title, form, note, happenings),
    show(match) {
      hasEnded = match.result !== undefined;
      read();
    },
  };
};

function remarksOn({ happenings, nextPageToken, lastTick, redacted }: GetMatchTimelineResponse): string {
  const stopsShort = !nextPageToken && happenings.at(-1)?.kind !== HappeningKind.END;
  return [
    happenings.length === 0 && "Nothing fits.",
    stopsShort && `This is the replay up to tick ${lastTick}. Press Read for what has come since.`,
    redacted && "Payloads and seats' data need a key with the operate scope.",
  ]
    .filter(Boolean)
    .join(" ");
}

function row(
  { tick, kind, playerIds, name, text, value, trouble }: Happening,
  refresh: () => void,
): HTMLElement {
  const inspect = element("button", "link", `${tick}`);
  inspect.title = "Show the state at this tick";
  inspect.onclick = () => {
    amendRoute({ tick: `${tick}` });
    refresh();
    document.querySelector(".inspector")?.scrollIntoView({ block: "nearest" });
  };
  const detail = [element("b", "", legible(name)), ` ${legible(text)} `, element("code", "", jsonOf(value))];
  const cells = [[inspect], [words(HappeningKind[kind])], [playerIds.map(legible).join(", ")], detail];
  const root = element("tr", "", ...cells.map((content) => element("td", "", ...content)));
  if (trouble) root.dataset.tone = "bad";
  return root;
}
