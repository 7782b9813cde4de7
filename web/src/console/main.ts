// The operator's console. It holds nothing but the key, and reads all else from the public API.
import { byId } from "../shared/dom.js";
import { Api, hasCode } from "./api.js";
import { queuesPanel, resultsPanel } from "./lists.js";
import { MatchPage } from "./match/page.js";
import { MatchList } from "./matches.js";
import { nodesPanel } from "./nodes.js";
import { notifyFailure } from "./notices.js";
import type { Console } from "./panel.js";
import { Poller } from "./poller.js";
import { Rights } from "./rights.js";
import { route } from "./route.js";
import { setCell } from "./rows.js";
import { askForKey, refuseKey, signOut, storedKey, takeKeyFromLink } from "./sign-in.js";

function run(api: Api): void {
  const host: Console = {
    api,
    rights: new Rights(api),
    silentNodes: new Set(),
    act: (what, action) =>
      action()
        .catch((error) => notifyFailure(what, error))
        .then(host.refresh),
    refresh() {
      for (const poller of pollers) void poller.refresh();
    },
  };
  const [list, page] = [new MatchList(host), new MatchPage(host)];
  const panels = [host.rights, nodesPanel(host), list, page, queuesPanel(host), resultsPanel(host)];
  const pollers = panels.map((panel) => new Poller(panel, showHealth));

  function showHealth(error?: unknown): void {
    if (hasCode(error, "unauthenticated")) refuseKey();
    const problem = pollers.find((poller) => poller.problem)?.problem;
    const isLoading = document.querySelector(".stale:not([hidden], [hidden] *)") !== null;
    const health = byId("health", HTMLElement);
    if (problem) setCell(health, [`Out of date: ${problem}`, "bad"]);
    else setCell(health, isLoading ? "Loading…" : ["● Live", "good"]);
  }

  function follow(): void {
    const { match = "", player: _player, tick: _tick, ...filters } = route();
    byId("cluster", HTMLElement).hidden = match !== "";
    list.filter(filters);
    page.open(match, filters);
    host.refresh();
  }

  const leave = byId("sign-out", HTMLButtonElement);
  leave.onclick = signOut;
  leave.hidden = false;
  addEventListener("hashchange", follow);
  document.addEventListener("visibilitychange", host.refresh);
  follow();
}

addEventListener("hashchange", () => takeKeyFromLink() && location.reload());
takeKeyFromLink();
const key = storedKey();
if (key) run(new Api(key));
else askForKey();
