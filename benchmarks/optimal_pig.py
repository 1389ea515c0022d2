"""Two-player Pig, solved by value iteration, as a bot for `examples/pig.py`."""

import functools

import numba
import numpy as np

ROLL, HOLD = 0, 1


@functools.cache
@numba.njit
def solve(goal):
    """The mover's chance to win, and whether it holds, by [its score, the other's, the turn's]."""
    wins, holds = np.ones((goal, goal, goal + 6)), np.zeros((goal, goal, goal), np.bool_)
    # Scores never fall, so only the two positions with the same pair of them depend on each other.
    for total in range(2 * goal - 2, -1, -1):
        for low in range(max(0, total - goal + 1), total // 2 + 1):
            change = 1.0
            while change > 1e-12:
                change = 0.0
                for ours, theirs in ((low, total - low), (total - low, low)):
                    before = wins[ours, theirs, 0]
                    for points in range(goal - ours - 1, -1, -1):
                        rolled = wins[ours, theirs, points + 2 : points + 7].sum()
                        roll = (1 - wins[theirs, ours, 0] + rolled) / 6
                        hold = 1 - wins[theirs, ours + points, 0] if points else 0.0
                        wins[ours, theirs, points] = max(roll, hold)
                        holds[ours, theirs, points] = hold > roll
                    change = max(change, abs(wins[ours, theirs, 0] - before))
    return wins, holds


class Optimal:
    def act(self, game, rng):
        points, ours, theirs = game.observe(game.to_move())
        return HOLD if solve(game.goal)[1][ours, theirs, points] else ROLL
