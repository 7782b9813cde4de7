// What the console shows is in the URL's fragment, so that it can be linked to, and Back works.

export const filters = ["search", "game", "node", "queue", "label", "ended"] as const;

export type Route = Partial<Record<(typeof filters)[number] | "match" | "key", string>>;

export function route(): Route {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

export function linkTo(to: Route): string {
  return `#${new URLSearchParams(Object.entries(to).filter(([, value]) => value))}`;
}
