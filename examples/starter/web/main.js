// The menu: every way into a match.
/** @import { Game } from "./game.js" */
/** @import { Match } from "./rally.js" */
import { $, write } from "./page.js";
import { play } from "./play.js";
import { Lobby, TypedClient } from "./rally.js";

// The lobby is where this page came from. Each tab is a player, and stays the same one across a reload.
const lobby = new Lobby(/** @type {typeof TypedClient<Game>} */ (TypedClient));
const name = $("#name", HTMLInputElement);
const typed = $("#typed", HTMLInputElement);

/**
 * Gets into a match, plays it, and comes back to the menu.
 * @param {string} waiting
 * @param {(options: { signal: AbortSignal }) => Promise<Match<TypedClient<Game>> | undefined>} join
 */
async function enter(waiting, join) {
  const attempt = new AbortController();
  $("#cancel").onclick = () => attempt.abort();
  lobby.name = name.value;
  showMenu(waiting, true);
  try {
    const match = await join(attempt);
    showMenu(match ? await visit(match) : "", false);
  } catch (error) {
    showMenu(error instanceof Error && !attempt.signal.aborted ? error.message : "", false);
  }
}

/** @param {Match<TypedClient<Game>>} match */
async function visit(match) {
  // The address bar holds the invite link.
  history.replaceState(null, "", match.code ? `#${match.code}` : location.pathname + location.search);
  write("#code", match.code);
  $("#invite", HTMLAnchorElement).href = location.href;
  $("#room").hidden = !match.code;
  $("#menu").hidden = true;
  $("#game").hidden = false;
  const farewell = await play(match);
  history.replaceState(null, "", location.pathname + location.search);
  return farewell;
}

/**
 * @param {string} message
 * @param {boolean} busy
 */
function showMenu(message, busy) {
  write("#message", message);
  $("#choices", HTMLFieldSetElement).disabled = busy;
  $("#cancel").hidden = !busy;
  $("#menu").hidden = false;
  $("#game").hidden = true;
}

$("#play").onclick = () => enter("Finding a match…", (options) => lobby.findMatch("gems", options));
$("#create").onclick = () => enter("Making a room…", (options) => lobby.createRoom("gems", options));
$("#join").onsubmit = (event) => {
  event.preventDefault();
  // A pasted invite link will do for a code.
  enter("Joining…", (options) => lobby.joinRoom(typed.value.replace(/.*#/, ""), options));
};

$("#invite").onclick = async (event) => {
  event.preventDefault();
  try {
    await navigator.clipboard.writeText(location.href);
    write("#invite", "Copied");
    setTimeout(() => write("#invite", "Copy invite link"), 2000);
  } catch {
    prompt("Copy this link", location.href); // A page that is not on HTTPS has no clipboard.
  }
};

let isNewHere = true;
try {
  isNewHere = localStorage.getItem("name") === null;
  name.value = localStorage.getItem("name") ?? "";
  $("#choices").onclick = name.oninput = () => localStorage.setItem("name", name.value);
} catch {
  // The browser forbids storage, so the name is typed each time.
}

// An invite link leads to its room, once the player has had the chance to give a name.
// Otherwise, a reload goes back to the match that this tab was in.
const invited = location.hash.slice(1);
typed.value = invited;
if (invited && isNewHere) showMenu("You are invited. Type your name, and press Join.", false);
else enter("Connecting…", (options) => (invited ? lobby.joinRoom(invited, options) : lobby.rejoin(options)));
addEventListener("hashchange", () => location.reload());
