// `rally dev --watch` adds this to a studio's page. It reloads the page when its files change, and shows
// how the builds of the Go code are going.

/** The JSON of the Go type `status`. */
interface Status {
  page: string;
  building: boolean;
  problem: string;
  notice: string;
  build: number;
}

const noticeMs = 8000;
const retryMs = 1000;

// Styles are set as properties, which a page's content policy allows.
const panel = document.createElement("pre");
panel.id = "rally-dev";
panel.setAttribute("role", "status");
panel.style.cssText = `all: initial; position: fixed; z-index: 2147483647; left: 8px; bottom: 8px; box-sizing: border-box;
  max-width: calc(100vw - 16px); max-height: 45vh; overflow: auto; padding: 8px 12px; border-radius: 8px; color: #fff;
  font: 13px/1.45 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere; tab-size: 2`;

let shown = "";
/** The first status, and then each that came while nothing was building. */
let last: Status | undefined;
let hiding = 0;

function show(text: string, background: string, forMs = Infinity): void {
  clearTimeout(hiding);
  panel.textContent = text;
  panel.style.background = background;
  document.documentElement.append(panel);
  if (forMs < Infinity) hiding = window.setTimeout(() => panel.remove(), forMs);
}

function take(status: Status): void {
  const { page, building, problem, notice, build } = status;
  if (last && page !== last.page) location.reload();
  else if (building) show("Building…", "#334");
  else if (problem) show(`${problem}\n\nThe last good build plays on.`, "#7a1626");
  else if (last && notice && notice !== last.notice) show(notice, "#7a4d00", noticeMs);
  else if (last && build !== last.build) show(`Build ${build} is live`, "#14532d", noticeMs / 4);
  else panel.remove();
  if (!last || !building) last = status;
}

function listen(): void {
  const socket = new WebSocket(import.meta.url.replace(/^http/, "ws"));
  socket.onmessage = ({ data }) => {
    // A node that restarts tells the same again, which must not cut a notice short.
    if (data !== shown) take(JSON.parse(data));
    shown = data;
  };
  socket.onclose = () => setTimeout(listen, retryMs);
}

listen();
