# The queue of rally dev, but with a match that no bot can win before the tests are through.
queues:
  arena: { game: arena, teams: 8, teamSize: 1, minPlayers: 1, backfill: true, params: { roundsToWin: 20 } }
