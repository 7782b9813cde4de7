import { ClusterService, type Node } from "../gen/rally/v1/cluster_service_pb.js";
import { byId, element, setText } from "../shared/dom.js";
import { Plot } from "../shared/plot.js";
import { age, count } from "./format.js";
import { Pager } from "./pager.js";
import type { Console, Panel } from "./panel.js";
import { type Cell, type Row, Rows, setCell } from "./rows.js";

const pageSize = 12;

export function nodesPanel(host: Console): Panel {
  const cards = new Rows<Node>(
    byId("nodes", HTMLElement),
    (node) => node.name,
    (node) => card(host, node.name),
  );
  const pager = new Pager(byId("node-pages", HTMLElement), () => host.act(async () => {}));
  return {
    async refresh() {
      const { nodes } = await host.api.call(ClusterService.method.listNodes, {});
      const first = Number(pager.token);
      cards.show(nodes.slice(first, first + pageSize));
      pager.setNext(first + pageSize < nodes.length ? String(first + pageSize) : "");
      const total = (field: "matches" | "players") => nodes.reduce((sum, node) => sum + node[field], 0);
      const summary = [
        count(nodes.length, "node"),
        count(total("matches"), "match", "matches"),
        count(total("players"), "player"),
      ];
      setText(byId("summary", HTMLElement), summary.join(" · "));
    },
  };
}

function card(host: Console, name: string): Row<Node> {
  const state = element("span");
  const about = element("small", "dim");
  const figures = element("dl", "figures");
  const figure = (label: string) => {
    const value = element("dd");
    figures.append(element("div", "", element("dt", "", label), value));
    return value;
  };
  const matches = figure("Matches");
  const standbys = figure("Standby for");
  const players = figure("Players");
  const lateness = figure("Tick lateness");
  const plot = new Plot("#4fd8ff", 8);
  const drain = element("button", "danger", "Drain");
  drain.onclick = () => {
    if (!confirm(`Drain ${name}? Its matches move to other nodes, and then it exits.`)) return;
    host.act(() => host.api.call(ClusterService.method.drainNode, { name }));
  };
  const title = element("div", "title", element("strong", "", name), state, drain);
  return {
    root: element("article", "panel", title, figures, plot.canvas, about),
    update(node) {
      setCell(state, stateOf(node));
      setCell(matches, node.maxMatches ? `${node.matches}/${node.maxMatches}` : node.matches);
      setCell(standbys, node.standbys);
      setCell(players, node.players);
      setCell(lateness, [`${node.tickLatenessMs.toFixed(1)} ms`, node.tickLatenessMs > 16 ? "poor" : ""]);
      const facts = [node.region, node.zone, node.publicUdp, `up ${age(node.startTime)}`];
      setText(about, facts.filter(Boolean).join(" · "));
      about.title = [node.version, ...node.games.map((game) => `${game.name} v${game.version}`)].join(", ");
      plot.add(node.tickLatenessMs);
      drain.disabled = node.draining;
    },
  };
}

function stateOf(node: Node): Cell {
  if (node.draining) return ["draining", "fair"];
  return node.overloaded ? ["overloaded", "bad"] : ["serving", "good"];
}
