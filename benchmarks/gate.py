"""The gate's verdicts on simulated candidates, real hold'em payoffs among them."""

import argparse
from collections import Counter
from collections.abc import Callable

import numpy as np

from sparring.interfaces import Array
from sparring.judges.gate import Evidence, decide
from sparring.recipes.files import load_recipe
from sparring.recipes.sections import Gate

STAKE = 200_000.0
Draw = Callable[[np.random.Generator, int], Array]


def verdicts(
    judges: list[tuple[Draw, Draw]], first_look: int, trials: int, stake: float | None = STAKE
) -> dict[str, float]:
    """Each judge is how the candidate's and the champion's samples are drawn."""
    gate, rng, found = Gate(), np.random.default_rng(0), Counter[str]()
    most = first_look * 2 ** (gate.looks - 1)
    for _ in range(trials):
        drawn = [(ours(rng, most), theirs(rng, most)) for ours, theirs in judges]
        for look in range(gate.looks):
            seen = first_look * 2**look
            evidence = [Evidence("", a[:seen], b[:seen], stake=stake) for a, b in drawn]
            if (verdict := decide(evidence, gate).verdict) != "undecided":
                break
        found[verdict] += 1
    return {verdict: found[verdict] / trials for verdict in ("better", "worse", "undecided")}


def normal(mean: float) -> Draw:
    return lambda rng, count: rng.normal(mean, 20_000, count)


def rare_ruin(chance: float) -> Draw:
    """Wins a little nearly always and a stack is lost rarely: a mean of 0 that looks good."""
    gain = STAKE * chance / (1 - chance)
    return lambda rng, count: np.where(rng.random(count) < chance, -STAKE, gain)


def holdem_payoffs(shift: float) -> Draw:
    """Pairs of hands between two scripts, in mbb/g, centred on `shift`."""
    game = load_recipe("holdem").make_game()
    played = game.duel(game.baseline("uniform"), game.baseline("always-raise"), 100_000, seed=0)
    centred = played - played.mean() + shift
    return lambda rng, count: rng.choice(centred, count)


def cases() -> dict[str, list[tuple[Draw, Draw]]]:
    def nothing(rng: np.random.Generator, count: int) -> Array:
        return np.zeros(count)

    return {
        "equal, normal": [(normal(0), normal(0))],
        "equal, hold'em payoffs": [(holdem_payoffs(0), holdem_payoffs(0))],
        "equal, a stack lost 1 in 100": [(rare_ruin(1e-2), nothing)],
        "equal, a stack lost 1 in 1,000": [(rare_ruin(1e-3), nothing)],
        "equal, a stack lost 1 in 10,000": [(rare_ruin(1e-4), nothing)],
        "equal, two judges": [(normal(0), normal(0))] * 2,
        "equal worst score, other far better": [(normal(0), normal(0)), (normal(9000), normal(0))],
        "1,500 better, normal": [(normal(1500), normal(0))],
        "4,000 better, hold'em payoffs": [(holdem_payoffs(4000), holdem_payoffs(0))],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=4000)
    trials = parser.parse_args().trials
    print(f"{'first look of 2,000 pairs':38} better  worse  undecided")
    for name, judges in cases().items():
        print(f"{name:38}", *(f"{share:6.3f}" for share in verdicts(judges, 2000, trials).values()))
