// The routes behind the fault buttons, which only rally dev serves.

export interface Hosts {
  readonly node: string;
  readonly standby: string;
}

export const dev = {
  hosts: (matchId: string) => post("hosts", { matchId }),
  kill: (matchId: string) => post("kill", { matchId }),
  drain: (matchId: string) => post("drain", { matchId }),
};

async function post(route: string, body: { matchId: string }): Promise<Hosts> {
  const response = await fetch(`dev/${route}`, { method: "POST", body: JSON.stringify(body) }).catch(() => {
    throw new Error("rally dev does not answer");
  });
  if (response.status === 403) throw new Error("only on localhost");
  if (!response.ok) throw new Error((await response.text()).trim());
  return response.json();
}
