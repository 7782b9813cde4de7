import { colorOf } from "../arena/paint.js";
import type { Score, Standing, World } from "../arena/world.js";
import { byId, element, setText } from "../shared/dom.js";

/** The scores, the round's clock and the banner. */
export class Scoreboard {
  private readonly list = byId("scores", HTMLElement);
  private readonly round = byId("round", HTMLElement);
  private readonly banner = byId("banner", HTMLElement);
  private listed = "";

  show(world: World, ownSeat: number): void {
    const scores = [...world.scores.values()].sort((a, b) => b.kills - a.kills || a.seat - b.seat);
    const listing = JSON.stringify(scores);
    if (listing !== this.listed) this.list.replaceChildren(...scores.map((score) => row(score, ownSeat)));
    this.listed = listing;
    if (!world.standing) return;
    const { phase, round, killsToWin, secondsLeft } = world.standing;
    const clock = phase === "playing" ? ` · ${secondsLeft} s left` : "";
    setText(this.round, `Round ${round} · first to ${killsToWin} kills${clock}`);
    setText(this.banner, headline(world, world.standing, ownSeat));
    this.banner.hidden = !this.banner.textContent;
  }
}

function row(score: Score, ownSeat: number): HTMLElement {
  const swatch = element("span", "swatch");
  swatch.style.color = colorOf(score.seat);
  const rounds = element("span", "", "★".repeat(score.rounds));
  rounds.dataset.tone = "fair";
  const name = element("span", score.seat === ownSeat ? "name own" : "name", score.name);
  const kills = element("span", "points", String(score.kills));
  return element("li", score.connected ? "" : "away", swatch, name, rounds, kills);
}

function headline(world: World, { phase, round, secondsLeft, winner }: Standing, ownSeat: number): string {
  const wins = winner === ownSeat ? "You win" : `${world.scores.get(winner)?.name ?? "Nobody"} wins`;
  switch (phase) {
    case "warmUp":
      return "Warm up. Bots are on their way";
    case "countdown":
      return `Round ${round} starts in ${secondsLeft}`;
    case "playing":
      return world.fighters.get(ownSeat)?.health === 0 ? "Respawning" : "";
    case "roundOver":
      return `${wins} the round`;
    case "matchOver":
      return `${wins} the match`;
  }
}
