import { ClusterService, type Node } from "../gen/rally/v1/cluster_service_pb.js";
import { byId, element, setText } from "../shared/dom.js";
import { Plot } from "../shared/plot.js";
import { drainQuestion } from "./drain.js";
import { age, count } from "./format.js";
import { notify } from "./notices.js";
import { Pager } from "./pager.js";
import type { Console, Panel } from "./panel.js";
import { Action } from "./rights.js";
import { type Cell, Figures, type Row, Rows, setCell } from "./rows.js";

const pageSize = 12;

export function nodesPanel(host: Console): Panel {
  const cards = new Rows<Node>(
    byId("nodes", HTMLElement),
    (node) => node.name,
    (node) => card(host, node.name),
  );
  const pager = new Pager(byId("node-pages", HTMLElement), host.refresh);
  return {
    root: byId("node-section", HTMLElement),
    async refresh(isCurrent) {
      const { nodes } = await host.api.call(ClusterService.method.listNodes, {});
      if (!isCurrent()) return "";
      host.silentNodes.clear();
      for (const node of nodes) if (node.unreachable) host.silentNodes.add(node.name);
      if (Number(pager.token) >= nodes.length) pager.reset();
      const first = Number(pager.token);
      cards.show(nodes.slice(first, first + pageSize));
      pager.setNext(first + pageSize < nodes.length ? String(first + pageSize) : "");
      setText(byId("summary", HTMLElement), summarize(nodes, host.silentNodes.size));
      return nodes.length > 0 ? "" : "No node is a member of the cluster.";
    },
  };
}

function summarize(nodes: readonly Node[], silent: number): string {
  const total = (field: "matches" | "players") => nodes.reduce((sum, node) => sum + node[field], 0);
  return [
    count(nodes.length, "node") + (silent ? `, ${silent} not answering` : ""),
    count(total("matches"), "match", "matches"),
    (silent ? "at least " : "") + count(total("players"), "player"),
  ].join(" · ");
}

function card(host: Console, name: string): Row<Node> {
  const state = element("span", "state");
  const about = element("small", "dim");
  const figures = new Figures("figures");
  const plot = new Plot("#4fd8ff", 25);
  plot.canvas.title = "CPU";
  const drain = new Action("Drain", "danger", () => host.act(`drain ${name}`, () => askAndDrain(host, name)));
  const title = element("div", "title", element("strong", "", name), state);
  const foot = element("div", "title", about, drain.root);
  return {
    root: element("article", "panel", title, figures.root, plot.canvas, foot),
    update(node) {
      const measured = (cell: Cell) => (node.unreachable ? "–" : cell);
      setCell(state, stateOf(node));
      figures.show({
        Matches: node.maxMatches ? `${node.matches}/${node.maxMatches}` : node.matches,
        "Standby for": node.standbys,
        Players: measured(node.players),
        CPU: measured(`${Math.round(node.cpu * 100)}%`),
        "Tick lateness": measured([
          `${node.tickLatenessMs.toFixed(1)} ms`,
          node.tickLatenessMs > 16 ? "poor" : "",
        ]),
      });
      const facts = [node.region, node.zone, node.publicUdp, `started ${age(node.startTime)} ago`];
      setText(about, facts.filter(Boolean).join(" · "));
      about.title = [node.version, ...node.games.map((game) => `${game.name} v${game.version}`)].join(", ");
      plot.add(node.unreachable ? undefined : node.cpu * 100);
      drain.turnOff(node.draining ? "it is draining" : host.rights.lack("operate"));
    },
  };
}

async function askAndDrain(host: Console, name: string): Promise<void> {
  // Another operator may have drained a node since the last refresh.
  const { nodes } = await host.api.call(ClusterService.method.listNodes, {});
  const node = nodes.find((listed) => listed.name === name);
  if (!node) throw new Error("it has left the cluster");
  if (!confirm(drainQuestion(node, nodes))) return;
  await host.api.call(ClusterService.method.drainNode, { name });
  notify(`${name} is draining.`, "good");
}

function stateOf(node: Node): Cell {
  if (node.unreachable) return ["not answering", "bad"];
  if (node.draining) return ["draining", "fair"];
  return node.overloaded ? ["overloaded", "bad"] : ["serving", "good"];
}
