// What the console shows is in the URL's fragment, so that it can be linked to, and Back works.

export const filters = ["search", "game", "node", "queue", "label", "ended"] as const;

/** On a match's page, `player` narrows the timeline, and `tick` is what the inspector shows: a number or "latest". */
export type Route = Partial<Record<(typeof filters)[number] | "match" | "player" | "tick" | "key", string>>;

export function route(): Route {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function linkTo(to: Route): string {
  return `#${new URLSearchParams(Object.entries(to).filter(([, value]) => value))}`;
}

/** Changes the URL, but adds no step for Back. */
export function amendRoute(changes: Route): void {
  history.replaceState(null, "", linkTo({ ...route(), ...changes }));
}
