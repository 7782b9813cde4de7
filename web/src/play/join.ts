// All that a page does to get a seat. It needs no backend: the lobby is at the page's own address.
import { Client, type JoinOptions, Lobby, type Match, type Platform } from "@rally/client";
import { playerName } from "./name.js";

const queue = "arena";
const inviteParam = "join";

/** Joins the match that the URL invites to, or else the one that this tab was in, or else any. */
export async function join(platform: Platform, options: JoinOptions): Promise<Match> {
  const lobby = new Lobby(Client, { name: playerName(), platform });
  const matchId = new URLSearchParams(location.search).get(inviteParam);
  if (!matchId) return (await lobby.rejoin(options)) ?? lobby.findMatch(queue, options);
  return lobby.joinRoom({ matchId }, options);
}

/** It leaves out the rest of the query, which may hold this player's name. */
export function inviteLink(matchId: string): string {
  return new URL(`?${new URLSearchParams({ [inviteParam]: matchId })}`, location.href).href;
}

/** Starts over, without the invitation that may have led here. */
export function playAgain(): void {
  const url = new URL(location.href);
  url.searchParams.delete(inviteParam);
  history.replaceState(null, "", url);
  location.reload();
}
