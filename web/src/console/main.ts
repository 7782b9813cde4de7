// The operator's console. It holds nothing but the key, and reads all else from the public API.
import { byId, messageOf, setText, sleep } from "../shared/dom.js";
import { Api, ApiError } from "./api.js";
import { MatchDetail } from "./detail.js";
import { matchesPanel, queuesPanel, resultsPanel } from "./lists.js";
import { nodesPanel } from "./nodes.js";
import type { Console } from "./panel.js";
import { setCell } from "./rows.js";

const refreshMs = 1000;
const keyItem = "rally.key";
const refusalItem = "rally.refusal";

function takeKeyFromLink(): boolean {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (!key) return false;
  sessionStorage.setItem(keyItem, key);
  history.replaceState(null, "", location.pathname);
  return true;
}

function askForKey(): void {
  const form = byId("sign-in", HTMLFormElement);
  const key = byId("key", HTMLInputElement);
  setText(byId("refused", HTMLElement), sessionStorage.getItem(refusalItem) ?? "");
  sessionStorage.removeItem(refusalItem);
  form.hidden = false;
  key.focus();
  form.onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(keyItem, key.value.trim());
    location.reload();
  };
}

function signOut(why: string): void {
  sessionStorage.removeItem(keyItem);
  sessionStorage.setItem(refusalItem, why);
  location.reload();
}

async function run(api: Api): Promise<void> {
  const problem = byId("problem", HTMLElement);
  const health = byId("health", HTMLElement);
  const host: Console = {
    api,
    async act(action) {
      try {
        await action();
        problem.hidden = true;
      } catch (error) {
        setText(problem, messageOf(error));
        problem.hidden = false;
      }
      await refresh();
    },
  };
  const detail = new MatchDetail(host);
  const panels = [
    nodesPanel(host),
    matchesPanel(host, detail),
    detail,
    queuesPanel(host),
    resultsPanel(host),
  ];

  async function refresh(): Promise<void> {
    const outcomes = await Promise.allSettled(panels.map((panel) => panel.refresh()));
    const error: unknown = outcomes.find((outcome) => outcome.status === "rejected")?.reason;
    if (error instanceof ApiError && error.code === "unauthenticated")
      return signOut("That key was refused.");
    const why = error instanceof ApiError ? error.message : "this node does not answer";
    setCell(health, error ? [`Out of date: ${why}`, "bad"] : ["● Live", "good"]);
  }

  const leave = byId("sign-out", HTMLButtonElement);
  leave.onclick = () => signOut("");
  leave.hidden = false;
  byId("cluster", HTMLElement).hidden = false;
  for (;;) {
    if (!document.hidden) await refresh();
    await sleep(refreshMs);
  }
}

addEventListener("hashchange", () => takeKeyFromLink() && location.reload());
takeKeyFromLink();
const key = sessionStorage.getItem(keyItem);
if (key) void run(new Api(key));
else askForKey();
