// One match, frame by frame.
/** @import { Game } from "./game.js" */
/** @import { TypedClient } from "./rally.js" */
import { readStick } from "./controls.js";
import { burst, colorOf, draw } from "./draw.js";
import { move } from "./move.js";
import { $, write } from "./page.js";

/**
 * Plays until the match is over or left, and gives a word for the menu.
 * @param {TypedClient<Game>} match
 * @returns {Promise<string>}
 */
export function play(match) {
  const seat = match.info?.seat ?? 0;
  let frame = requestAnimationFrame(function next(now) {
    frame = requestAnimationFrame(next);
    // Others are drawn a moment in the past, between two snapshots, so that they move smoothly.
    const ships = new Map(match.smooth("Ship"));
    match.setInput(readStick());
    // This player's ship is drawn where it will be once the server has its inputs, so that it answers at once.
    const speed = match.one("Board")?.speed ?? 0;
    const own = match.predict("Ship", seat, (ship, stick) => move(ship, stick, speed));
    if (own) ships.set(seat, own);
    draw({ ships, gems: match.all("Gem"), mines: match.smooth("Mine") }, seat, now);
    showStanding(match);
  });
  match.onEvent("Scored", burst);
  showScores(new Map(), seat);
  match.onEntities("Ship", () => showScores(match.all("Ship"), seat));

  // A hidden tab gets no frames, and its last input would stand.
  document.onvisibilitychange = () => match.setInput({ x: 0, y: 0, dash: false });
  // Giving the seat up takes a link. Without one, the seat runs out by itself.
  $("#leave").onclick = () => (match.status.state === "connected" ? match.leave() : match.close());

  return new Promise((resolve) => {
    let farewell = "";
    match.on("end", ({ reason }) => {
      farewell = `the match is over (${reason.replaceAll("_", " ")})`;
    });
    match.on("status", ({ state, error }) => {
      if (state !== "closed" && state !== "failed") return;
      cancelAnimationFrame(frame);
      document.onvisibilitychange = null;
      resolve(error?.message ?? farewell);
    });
  });
}

/** @param {TypedClient<Game>} match */
function showStanding(match) {
  const { secondsLeft = 0, winner = "", gemValue = 0 } = match.one("Board") ?? {};
  write("#clock", `${Math.floor(secondsLeft / 60)}:${String(secondsLeft % 60).padStart(2, "0")}`);
  write("#rule", `A gem is worth ${gemValue}.`);

  // The client finds a new link by itself when this one breaks, or the match moves to another node.
  const connected = match.status.state === "connected";
  const { level, rttMs } = match.quality;
  const transport = match.transport === "webtransport" ? "WebTransport" : "WebSocket";
  write("#link", connected ? `${Math.round(rttMs)} ms, ${level}, ${transport}` : "Reconnecting…");
  $("#link").dataset.level = connected ? level : "lost";

  const banner = !connected && match.status.attempt > 3 ? "Reconnecting…" : winner && `${winner} wins!`;
  write("#banner", banner);
  $("#banner").hidden = !banner;
}

let shownScores = "";

/**
 * @param {ReadonlyMap<number, Game["entities"]["Ship"]>} ships
 * @param {number} ownSeat
 */
function showScores(ships, ownSeat) {
  const rows = Array.from(ships, ([seat, { name, score, away }]) => {
    return { seat, score, label: name + (seat === ownSeat ? " (you)" : away ? " (away)" : "") };
  }).sort((a, b) => b.score - a.score || a.seat - b.seat);
  if (JSON.stringify(rows) === shownScores) return;
  shownScores = JSON.stringify(rows);
  $("#scores").replaceChildren(
    ...rows.map(({ seat, score, label }) => {
      const row = document.createElement("li");
      row.style.borderColor = colorOf(seat);
      row.append(
        Object.assign(document.createElement("span"), { textContent: label }),
        Object.assign(document.createElement("b"), { textContent: score }),
      );
      return row;
    }),
  );
}
