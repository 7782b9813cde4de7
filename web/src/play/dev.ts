// The routes that rally dev serves beside this page. A real game gets its token from its own backend.

export interface Seat {
  readonly matchId: string;
  readonly token: string;
}

export interface Hosts {
  readonly node: string;
  readonly standby: string;
}

export const dev = {
  join: (name: string) => post<Seat>("join", { name }),
  hosts: (matchId: string) => post<Hosts>("hosts", { matchId }),
  kill: (matchId: string) => post<Hosts>("kill", { matchId }),
  drain: (matchId: string) => post<Hosts>("drain", { matchId }),
};

async function post<Reply>(route: string, body: { name: string } | { matchId: string }): Promise<Reply> {
  const response = await fetch(`dev/${route}`, { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("rally dev does not answer. Is it still running?");
  });
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}
