"""`othello` without each of its additions, after equal processor time on one core.

`othello_ablation.py [SECONDS]`. Scores are in Elo over alpha-beta-4, from one seed of training and
800 games, with 16 simulations and the last 10 squares solved.
"""

import sys

from poker_ablation import trained

from sparring.core.matches import duel
from sparring.judges.elo import lead_of
from sparring.recipes.files import load_recipe

JUDGED = ["learner.test_search.simulations=16", "learner.test_search.endgame=10"]
TRIALS = {
    "othello": [],
    "no pattern tables": ["learner.net.patterns=0"],
    "no exact endgames": ["learner.search.endgame=0"],
    "no averaged weights": ["learner.fit.averaging=0"],
    "16 simulations": ["learner.search.simulations=16", "learner.replay.ratio=4"],
    "the last phase's net": ["learner.net.width=224"],
}

if __name__ == "__main__":
    for label, settings in TRIALS.items():
        recipe = load_recipe("othello", JUDGED + settings)
        game, policy = (
            recipe.make_game(),
            trained(recipe, float(sys.argv[1]) if sys.argv[1:] else 120),
        )
        rating = lead_of(duel(game, policy, game.baseline("alpha-beta-4"), 400, 0), 2)
        print("{:<24}{:+6.0f} [{:+.0f}, {:+.0f}]".format(label, *rating), flush=True)
