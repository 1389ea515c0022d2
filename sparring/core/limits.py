"""Bounds that recipes, flows and the command line share. `--help` imports this, so it is light."""

MAX_ACTORS = 1024
MAX_GAMES = 100_000_000
# Teams in a game from outside. A player who is for itself is a team of one.
MAX_SIDES = 8
MAX_SEED = 2**63 - 1
# Of a sweep's trial. With more, its record would not fit in a tag.
MAX_SEEDS = 50
