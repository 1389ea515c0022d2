"""An AlphaZero recipe without each of its additions, after equal processor time on one core.

`board_ablation.py RECIPE [SECONDS]`. Scores are in Elo over the whole recipe's agent, from one seed
of training and 1,000 games, with 16 simulations and the last 10 cells solved.
"""

import sys

from poker_ablation import trained

from sparring.core.matches import duel
from sparring.judges.elo import lead_of
from sparring.recipes.files import load_recipe

JUDGED = ["learner.test_search.simulations=16", "learner.test_search.endgame=10"]
TRIALS = {
    "no exact endgames": ["learner.search.endgame=0"],
    "no pattern tables": ["learner.net.patterns=0"],
    "no averaged weights": ["learner.fit.averaging=0"],
}

if __name__ == "__main__":
    name, seconds = sys.argv[1], float(sys.argv[2]) if sys.argv[2:] else 120
    whole = load_recipe(name, JUDGED)
    opponent = trained(whole, seconds)
    for label, settings in TRIALS.items():
        if (recipe := load_recipe(name, JUDGED + settings)) != whole:
            results = duel(whole.make_game(), trained(recipe, seconds), opponent, 500, 0)
            rating = lead_of(results, 2)
            print("{:<24}{:+6.0f} [{:+.0f}, {:+.0f}]".format(label, *rating), flush=True)
