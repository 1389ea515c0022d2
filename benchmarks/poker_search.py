"""Times whole-range spots, and an agent's decisions against bets off its tree.

`poker_search.py AGENT`. Run it twice if the kernels are not yet compiled, since that takes memory.
"""

import resource
import sys
import time

import numpy as np

import sparring
from sparring.games.poker import engine

SPOT = {"pot": 4000, "stack": 18_000, "bets": [0.5, 1], "oop_range": "any", "ip_range": "any"}
HANDS = 100


def time_spot(board):
    solved = sparring.solve_spot(board=board, **SPOT)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    share = solved.exploitability / SPOT["pot"]
    print(f"{board}: {share:.3%} of the pot in {solved.seconds:.2f} s, with a peak of {peak} MB")


def time_decisions(agent):
    # Not before, since they would count in the spots' memory.
    from sparring.recipes.files import load_recipe
    from sparring.registry.players import find_player

    player, seconds = find_player(agent), []
    game, policy = player.recipe.make_game(), player.policy("cpu")
    other = load_recipe("holdem", ["game.bets=OFF_TREE_11"]).make_game().baseline("uniform")
    strategy = policy.strategy

    def timed(histories, holes, boards):
        started = time.perf_counter()
        found = strategy(histories, holes, boards)
        if engine.replay(game.rules, histories)["street"].any():
            seconds.append(time.perf_counter() - started)
        return found

    game.play_match(policy, other, 20, HANDS)
    policy.strategy = timed
    for seed in range(HANDS):
        game.play_match(policy, other, 1, seed)
    median, worst = np.median(seconds), max(seconds)
    print(f"{len(seconds)} decisions after the flop: median {median:.2f} s, worst {worst:.2f} s")


if __name__ == "__main__":
    for board in ("Qs9h5d3c2s", "Qs9h5d3c"):
        time_spot(board)
    time_decisions(sys.argv[1])
