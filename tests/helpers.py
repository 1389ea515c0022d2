"""What several test files share."""

import contextlib
import socket
import subprocess
import sys
import time
from collections import deque
from pathlib import Path

import numpy as np

from sparring.core.learner import Weights
from sparring.games.poker.policy import PokerPolicy
from sparring.recipes.files import load_recipe
from sparring.recipes.recipe import Recipe, read_judge

HOLDEM_CARDS = [rank + suit for rank in "23456789TJQKA" for suit in "cdhs"]
SMALL = [
    "learner.q.buffer=5000",
    "learner.average.buffer=2000",
    "learner.q.batch=128",
    "learner.average.batch=128",
]
SMALL_MUZERO = [
    "learner.net.width=16",
    "learner.search.simulations=4",
    "learner.test_search.simulations=8",
    "learner.replay.positions=4096",
    "learner.fit.batch=64",
]
SMALL_TABLE = [
    "game.bets=[0.5, 1]",
    "learner.abstraction.raises=[1]",
    "learner.abstraction.memory=[1]",
    "learner.abstraction.strengths=8",
    "learner.abstraction.textures=2",
    "learner.holdings=32",
    "learner.search.iterations=0",
]
SMALL_DAN = [
    f"learner.net.{each}" for each in ("width=16", "heads=2", "feed_forward=32", "layers=1")
]


def make_game(name, *settings):
    return load_recipe(name, settings).make_game()


def make_judge(game, name, **settings):
    return load_recipe(game).make_judge(read_judge(name, settings)[1])


def scores(judge, policy, chunks, seed=0):
    return np.concatenate([judge.sample(policy, judge.chunk, seed + i) for i in range(chunks)])


def card_numbers(names):
    return [HOLDEM_CARDS.index(name) for name in names]


def run_ticks(algorithm, learner, ticks, steps):
    actor, weights = algorithm.actor(), deque([learner.weights()])
    for tick in ticks:
        batch = actor.collect(Weights(tick, weights.pop()), steps, seed=tick)
        losses = learner.update([batch], seed=tick)
        weights.append(learner.weights())
    return losses


def assert_same_arrays(first, second):
    assert first.keys() == second.keys()
    for name in first:
        np.testing.assert_array_equal(first[name], second[name], err_msg=name)


def run_command(*arguments, typed=""):
    done = subprocess.run(
        [sys.executable, "-m", "sparring", *arguments], input=typed, capture_output=True, text=True
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as reserved:
        return reserved.getsockname()[1]


def wait_until(found, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := found()):
        assert time.monotonic() < deadline, f"waited {seconds} s in vain"
        time.sleep(0.3)
    return value


def survivors(processes, seconds):
    # Here, since the GPU's tests must do without it.
    import psutil

    def alive(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + seconds
    while any(map(alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)
    return list(filter(alive, processes))


class Weighted(PokerPolicy):
    """Plays by `weigh(holes, boards, legal)`."""

    def __init__(self, game, weigh):
        super().__init__(game.rules)
        self._weigh = weigh

    def strategy(self, histories, holes, boards):
        legal = self.legal(histories)
        weights = np.float32(self._weigh(holes, boards, legal) * legal)
        return weights / weights.sum(axis=1, keepdims=True)


def all_in_or_fold(holes, boards, legal):
    """All-in before the flop with about the better half of the hands; else check or fold."""
    ranks = holes // 4
    good = (ranks.sum(axis=1) >= 13) | (ranks[:, 0] == ranks[:, 1])
    return np.where(good[:, None], [0, 1e-30, 0, 0, 0, 0, 1], [1, 1e-30, 0, 0, 0, 0, 0])


def untrained(name, *settings):
    algorithm = load_recipe(name, settings).make_algorithm()
    return algorithm.policy(algorithm.learner(0, "cpu").export(), "cpu")


def own_game(name):
    return f"{Path(__file__).parent / 'own_games.py'}:{name}"


def outside_game(name):
    return f"{Path(__file__).parent / 'outside_games.py'}:{name}"


def algorithm_of(game, learner, **settings):
    """`game` is a name, or a whole [game] table."""
    game = {"name": game} if isinstance(game, str) else game
    return Recipe.from_table(
        {"game": game, "learner": {"name": learner, **settings}}
    ).make_algorithm()


def broken_rules(kind, records):
    found = kind.audit(records)
    within = [(found[c.column] >= c.low) & (found[c.column] <= c.high) for c in kind.checks]
    return {
        c.rule: np.flatnonzero(~ok).tolist()
        for c, ok in zip(kind.checks, within, strict=True)
        if not ok.all()
    }


def turn_game(name):
    return f"{Path(__file__).parent / 'turn_games.py'}:{name}"


def example(name):
    return f"{Path(__file__).parents[1] / 'examples'}/{name}"


def trained(source, ticks, steps, *settings, **playing):
    """An algorithm and its policy, after a few ticks of self-play whose records were valid."""
    algorithm = load_recipe(source, settings).make_algorithm()
    learner, actor = algorithm.learner(0, "cpu"), algorithm.actor()
    for tick in range(ticks):
        batch = actor.collect(Weights(tick, learner.weights(), **playing), steps, tick)
        assert not broken_rules(algorithm.records, batch.records)
        learner.update([batch], tick)
    return algorithm, algorithm.policy(learner.export(), "cpu")
