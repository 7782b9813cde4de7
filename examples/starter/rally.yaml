# A queue says who plays together. In this one, whoever comes first gets a match at once, and others join it.
queues:
  gems: {game: gems, teams: 8, teamSize: 1, minPlayers: 1, backfill: true}

# The lobby lets players into those queues, and into private rooms of their games, with no backend.
lobby:
  queues: [gems]
  guests: true
  # Behind an HTTP proxy, list it here, or all players share its rate limits.
  # proxies: [10.0.0.0/8]
