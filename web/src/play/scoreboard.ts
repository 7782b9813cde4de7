import { tile } from "../arena/movement.js";
import { colorOf } from "../arena/paint.js";
import type { Score, Standing, World } from "../arena/world.js";
import { byId, element, setText } from "../shared/dom.js";

/** The scores, the rules, the round's clock and the banner. */
export class Scoreboard {
  private readonly list = byId("scores", HTMLElement);
  private readonly round = byId("round", HTMLElement);
  private readonly banner = byId("banner", HTMLElement);
  private listed = "";

  show(world: World, ownSeat: number, begun: boolean): void {
    const scores = [...world.scores.values()].sort((a, b) => b.kills - a.kills || a.seat - b.seat);
    const listing = JSON.stringify(scores);
    if (listing !== this.listed) this.list.replaceChildren(...scores.map((score) => row(score, ownSeat)));
    this.listed = listing;
    if (!world.standing) return;
    const { phase, round, killsToWin, roundsToWin, secondsLeft } = world.standing;
    const clock = phase === "playing" ? ` · ${secondsLeft} s left` : "";
    const kills = `${killsToWin} ${killsToWin === 1 ? "kill" : "kills"}`;
    setText(this.round, `Round ${round}${clock}`);
    setText(byId("rules", HTMLElement), `${kills} = ★, and ${roundsToWin} ★ to win`);
    setText(
      byId("goal", HTMLElement),
      `First to ${kills} wins the round and a\u00a0★. First to ${roundsToWin}\u00a0★ wins the match.`,
    );
    const welcome = byId("welcome", HTMLElement);
    const own = world.fighters.get(ownSeat);
    welcome.hidden = begun;
    // It keeps clear of the player's fighter.
    welcome.classList.toggle("high", (own?.y ?? 0) > ((world.maze?.height ?? 0) * tile * 2) / 3);
    setText(this.banner, headline(world, world.standing, ownSeat));
    this.banner.hidden = !this.banner.textContent;
  }
}

function row(score: Score, ownSeat: number): HTMLElement {
  const swatch = element("span", "swatch");
  swatch.style.color = colorOf(score.seat);
  const rounds = element("span", "", score.rounds > 3 ? `${score.rounds}★` : "★".repeat(score.rounds));
  rounds.dataset.tone = "fair";
  rounds.title = "Rounds won";
  const name = element("bdi", score.seat === ownSeat ? "name own" : "name", score.name);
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
