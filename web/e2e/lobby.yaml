queues:
  duel: { game: cards, teams: 2, teamSize: 1 }
  pairs: { game: cards, teams: 2, teamSize: 2 }
  brief: { game: cards, teams: 2, teamSize: 1, timeout: 200ms }
lobby:
  jwt: { audience: tests, claims: [name] }
