import type { Node } from "../gen/rally/v1/cluster_service_pb.js";
import { count } from "./format.js";

/** What to ask before draining a node. It promises a move only if other nodes can take the matches. */
export function drainQuestion(node: Node, cluster: readonly Node[]): string {
  const takers = cluster.filter((other) => other.name !== node.name && !other.draining && !other.unreachable);
  const fate = "will END, unless their game parks them";
  const matches = `Its ${count(node.matches, "match", "matches")}`;
  if (takers.length === 0) {
    const loss = node.matches > 0 ? `${matches} ${fate}, and no` : "No";
    return `Warning: ${node.name} is the last node that serves. ${loss} new match can start. Drain it?`;
  }
  const hosted = takers.flatMap((taker) => taker.games);
  const homeless = node.games.filter(
    ({ name, version }) => !hosted.some((game) => game.name === name && game.version >= version),
  );
  if (homeless.length > 0) {
    const games = homeless.map(({ name, version }) => `${name} v${version}`).join(", ");
    return `Warning: no other node hosts ${games}. Any such matches on ${node.name} ${fate}. Drain it?`;
  }
  const roomOn = ({ overloaded, maxMatches, matches }: Node) =>
    overloaded ? 0 : Math.max((maxMatches || Infinity) - matches, 0);
  if (takers.reduce((room, taker) => room + roomOn(taker), 0) < node.matches) {
    return `Warning: the other nodes are short of room. Matches that cannot move ${fate}. Drain ${node.name}?`;
  }
  return `Drain ${node.name}? Its matches move to other nodes, and then it exits.`;
}
