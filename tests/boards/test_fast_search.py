"""Search in tensors, the cache and bfloat16, each beside the plain search."""

import numpy as np
import pytest
import torch
from helpers import SMALL_MUZERO
from hypothesis import given, settings
from hypothesis import strategies as st
from invented import Invented

from sparring.core.copyable import Frames
from sparring.core.errors import Diverged
from sparring.core.learner import Weights
from sparring.games.boards.tensor_rules import tensor_rules
from sparring.learners.muzero import actor, inference
from sparring.recipes.files import load_recipe
from sparring.search import cache
from sparring.search.mcts import SearchSettings, search
from sparring.search.tensor_trees import TensorModel, TensorPrediction

CPU = torch.device("cpu")


class InTensors(TensorModel):
    def __init__(self, model, spoilt=""):
        super().__init__(CPU, model.discount)
        self._model, self._spoilt = model, spoilt

    def expand(self, parents, actions, node):
        found = self._model.expand(parents.tolist(), actions.tolist(), node)
        found = TensorPrediction(*map(torch.from_numpy, found[:4]))
        if self._spoilt and node == 3:
            getattr(found, self._spoilt)[1] = torch.nan
        return found


@settings(max_examples=20)
@given(
    seed=st.integers(0, 10**6),
    root=st.sampled_from(["puct", "gumbel"]),
    simulations=st.integers(1, 40),
    actions=st.integers(1, 6),
    discount=st.sampled_from([0.9, -1.0]),
    rescale=st.booleans(),
)
def test_tensor_trees_equal_compiled_trees(seed, root, simulations, actions, discount, rescale):
    first, second = (Invented(range(seed, seed + 4), actions, discount) for _ in range(2))
    options = SearchSettings(
        simulations, root, considered=4, rescale=rescale, span=0.5, policy_temperature=1 + seed % 2
    )
    gumbel = np.random.default_rng(seed).gumbel(size=(4, actions))
    plain = search(first, *first.roots(), options, gumbel)
    found = search(InTensors(second), *second.roots(), options, gumbel)
    for ours, theirs in zip(found, plain, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("output", ["logits", "values", "rewards"])
def test_tensor_trees_notice_an_output_that_is_not_finite(output):
    model = Invented(range(3), 4, 0.9)
    with pytest.raises(Diverged):
        search(InTensors(model, output), *model.roots(), SearchSettings(5))


@pytest.mark.parametrize(
    ("name", "planes"), [("tictactoe", 2), ("connect4", 2), ("gomoku", 3), ("othello", 0)]
)
def test_tensor_rules_equal_the_games_own_over_whole_games(name, planes):
    game = load_recipe(name, [f"game.line_planes={planes}"] if planes else []).make_game()
    rules, rng = tensor_rules(game, CPU), np.random.default_rng(0)
    positions = game.start(np.arange(100))
    while len(positions):
        there, legal = rules.positions(positions), game.legal(positions)
        np.testing.assert_array_equal(rules.legal(there), legal)
        np.testing.assert_array_equal(rules.features(there), game.features(positions))
        moves = (legal * rng.random(legal.shape)).argmax(axis=1)
        after, rewards, ended = game.advance(positions, moves)
        found = rules.advance(there, torch.from_numpy(moves))
        for ours, theirs in zip(found, (rules.positions(after), rewards, ended), strict=True):
            np.testing.assert_array_equal(ours, theirs)
        positions = after[~ended]


@pytest.mark.parametrize("size", [200, 1 << 20], ids=["crowded", "roomy"])
def test_cache_gives_what_its_evaluator_would(size, monkeypatch):
    monkeypatch.setattr(cache, "_BYTES", size)
    rng, asked = np.random.default_rng(0), []

    def evaluate(frames):
        asked.append(len(frames.positions))
        numbers = np.hstack([frames.positions.reshape(asked[-1], -1), frames.actions])
        return np.float32(numbers), np.float32(numbers.sum(axis=1))

    def draw():
        return Frames(rng.integers(2, size=(30, 2, 2), dtype=np.int8), rng.integers(-1, 2, (30, 1)))

    cached, evaluated = cache.EvaluationCache(evaluate, draw(), 5), 0
    for frames in [draw() for _ in range(20)]:
        asked.clear()
        found = cached(frames)
        evaluated += sum(asked)
        for ours, theirs in zip(found, evaluate(frames), strict=True):
            np.testing.assert_array_equal(ours, theirs)
    assert (evaluated < 100) == (size > 200)


def test_an_actor_keeps_no_evaluation_of_earlier_weights():
    algorithm = load_recipe("connect4-alphazero", SMALL_MUZERO).make_algorithm()
    old, new = (Weights(0, algorithm.learner(seed, "cpu").weights()) for seed in range(2))
    (used := algorithm.actor()).collect(old, 100, 0)
    assert used.collect(new, 100, 0).records == algorithm.actor().collect(new, 100, 0).records


@pytest.mark.parametrize("name", ["connect4", "connect4-alphazero", "gomoku"])
def test_self_play_in_bfloat16_searches_nearly_as_in_float32(name, monkeypatch):
    monkeypatch.setattr(actor, "has_bfloat16", lambda device: True)
    monkeypatch.setattr(inference, "_LEAST_MULTIPLICATIONS", 1)
    monkeypatch.setattr(inference, "_ROWS", 4)
    firsts = []
    for on in ("false", "true"):
        options = [*SMALL_MUZERO, "learner.explore.opening=0", f"learner.bfloat16_self_play={on}"]
        algorithm = load_recipe(name, options).make_algorithm()
        batch = algorithm.actor().collect(Weights(0, algorithm.learner(0, "cpu").weights()), 50, 0)
        firsts.append([values[0] for values in batch.records["values"].to_pylist()[:3]])
    assert firsts[0] != firsts[1] == pytest.approx(firsts[0], abs=0.02)
