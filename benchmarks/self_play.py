"""Self-play steps a second on one core, with nets and Parquet records.

The peer is OpenSpiel's hold'em with observations but no net, which bounds any NFSP built on it.
"""

from collections.abc import Callable

import pyspiel
from engine import PEER, peer_steps, rates, report

from sparring.devices import steady_torch
from sparring.interfaces import Weights
from sparring.recipes.files import load_recipe
from sparring.records import to_parquet, with_origin


def self_play(name: str, steps: int) -> Callable[[int], int]:
    algorithm = load_recipe(name, ["learner.average.buffer=100000"]).make_algorithm()
    actor, learner = algorithm.actor(), algorithm.learner(0, "cpu")
    steady_torch()
    # A few updates, so that batches are sized by the real length of a hand.
    for tick in range(3):
        learner.update([actor.collect(Weights(tick, learner.weights()), steps, tick)], tick)
    weights = Weights(3, learner.weights())

    def play(seed: int) -> int:
        records = with_origin(actor.collect(weights, steps, seed), 0, 3).records
        to_parquet(records)
        return int(records["steps"].to_numpy().sum())

    return play


if __name__ == "__main__":
    peer = pyspiel.load_game(PEER)
    players: dict[str, Callable[[int], int]] = {"OpenSpiel": lambda seed: peer_steps(peer, seed)}
    calls = [("holdem-cluster", steps) for steps in (2048, 16_384, 65_536)]
    for name, steps in [*calls, ("holdem", 16_384)]:
        players[f"{name} nets, {steps:,} steps a call"] = self_play(name, steps)
    report(rates(players))
