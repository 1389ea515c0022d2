import math

import numpy as np
import pytest
from helpers import SMALL_MUZERO
from hypothesis import given
from hypothesis import strategies as st
from invented import Invented

from sparring.core.copyable import CopyableState
from sparring.core.policy import View
from sparring.recipes.files import load_recipe
from sparring.search.mcts import Prediction, SearchSettings, search

ROW = np.arange(1)


def plain_puct(model, root, simulations, exploration, temperature):
    """One tree, by recursion, with every return kept."""
    returns = {root: [model.at(root)[1]]}
    edges = {}

    def visit(line):
        logits = model.at(line)[0] / temperature
        priors, seen = np.exp(logits) / np.exp(logits).sum(), returns[line]

        def score(action):
            tried = edges.get((line, action), [])
            bonus = exploration * priors[action] * math.sqrt(len(seen)) / (1 + len(tried))
            return np.mean(tried or seen) + bonus

        action = max(np.flatnonzero(priors), key=score)
        _, value, reward, goes_on = model.at(child := (*line, action + 1))
        if child in returns:
            value = visit(child)
        elif goes_on:
            returns[child] = [value]
        seen.append(reward + model.discount * goes_on * value)
        edges.setdefault((line, action), []).append(seen[-1])
        return seen[-1]

    for _ in range(simulations):
        visit(root)
    return [len(edges.get((root, action), [])) for action in range(len(model.at(root)[0]))]


@pytest.mark.parametrize(("discount", "temperature"), [(0.9, 1), (-1.0, 1), (-1.0, 2)])
def test_puct_visits_equal_a_plain_recursive_search(discount, temperature):
    model = Invented(range(12), 5, discount)
    settings = SearchSettings(60, "puct", policy_temperature=temperature)
    expected = [plain_puct(model, (seed,), 60, 1.25, temperature) for seed in range(12)]
    assert search(model, *model.roots(), settings).visits.tolist() == expected


@given(
    seed=st.integers(0, 10**6),
    root=st.sampled_from(["puct", "gumbel"]),
    simulations=st.integers(1, 20),
    considered=st.integers(1, 9),
    rescale=st.booleans(),
)
def test_batch_equals_single_searches_and_only_legal_moves_count(
    seed, root, simulations, considered, rescale
):
    settings = SearchSettings(simulations, root, considered=considered, rescale=rescale)
    noise = np.random.default_rng(seed).gumbel(size=(4, 9))

    def run(trees):
        model = Invented([seed + tree for tree in trees], 9, -1.0)
        return search(model, *model.roots(), settings, noise[trees]), model.roots()[0] > -np.inf

    found, legal = run([0, 1, 2, 3])
    for tree in range(4):
        for together, alone in zip(found, run([tree])[0], strict=True):
            np.testing.assert_array_equal(together[tree], alone[0])
    assert (found.visits.sum(axis=1) == simulations).all()
    np.testing.assert_allclose(found.policies.sum(axis=1), 1, atol=1e-5)
    assert not found.policies[~legal].any()
    assert not found.visits[~legal].any()
    assert legal[np.arange(4), found.moves].all()


class Bandit:
    discount = 1.0

    def __init__(self, rewards):
        self._rewards = np.float32(rewards)

    def expand(self, parents, actions, node):
        zeros = np.zeros(len(actions), np.float32)
        logits = np.zeros((len(actions), len(self._rewards)), np.float32)
        return Prediction(logits, zeros, self._rewards[actions], zeros)


def test_gumbel_root_halves_the_moves_and_improves_the_prior_by_their_values():
    rewards, logits = np.arange(8) / 10, np.zeros((1, 8), np.float32)
    found = search(Bandit(rewards), logits, np.zeros(1, np.float32), SearchSettings(24))
    assert (found.visits[0].tolist(), found.moves[0]) == ([1, 1, 1, 1, 3, 3, 7, 7], 7)
    improved = np.exp((50 + 7) * 0.1 * rewards)
    np.testing.assert_allclose(found.policies[0], improved / improved.sum(), rtol=1e-5)


def test_gumbel_root_draws_from_the_prior_where_values_are_equal():
    prior, count = np.float32([0.5, 0.3, 0.15, 0.05]), 20_000
    logits, noise = (
        np.tile(np.log(prior), (count, 1)),
        np.random.default_rng(0).gumbel(size=(count, 4)),
    )
    found = search(Bandit([0] * 4), logits, np.zeros(count, np.float32), SearchSettings(4), noise)
    np.testing.assert_allclose(np.bincount(found.moves) / count, prior, atol=0.012)


@pytest.mark.parametrize(("simulations", "expected"), [(4, [0.75, 0.25]), (0, [0.9, 0.1])])
def test_policy_temperature_flattens_the_target_of_equal_moves_and_not_the_bare_prior(
    simulations, expected
):
    settings = SearchSettings(simulations, policy_temperature=2)
    found = search(Bandit([0, 0]), np.log(np.float32([[0.9, 0.1]])), np.float32([0]), settings)
    np.testing.assert_allclose(found.policies[0], expected, rtol=1e-5)


def untrained(name, *settings):
    algorithm = load_recipe(name, [*SMALL_MUZERO, *settings]).make_algorithm()
    return algorithm.game, algorithm.policy(algorithm.learner(0, "cpu").export(), "cpu")


@pytest.mark.parametrize("root", ["puct", "gumbel"])
@pytest.mark.parametrize("history", [0, 2])
def test_true_rules_take_a_win_and_block_a_loss_with_an_untrained_net(root, history):
    test = [f"learner.test_search.root={root}", "learner.test_search.simulations=200"]
    game, policy = untrained("connect4-alphazero", *test, f"learner.net.history={history}")
    cases = {"121212": "1", "12121": "1", "17273": "4", "172736": "4", "1212327": "2"}
    state = CopyableState.concatenate([game.read_position(position) for position in cases])
    chosen = policy.probabilities(View.acting(state)).argmax(axis=1)
    assert [game.action_names[move] for move in chosen] == list(cases.values())


@pytest.mark.parametrize("name", ["connect4", "gomoku"])
def test_served_policy_has_no_noise_and_is_the_same_alone_and_in_a_batch(name):
    game, policy = untrained(name)
    state = CopyableState.concatenate([game.after([3, 2, 5, 4, 0][:count]) for count in range(6)])
    together = policy.probabilities(View.acting(state))
    alone = [policy.probabilities(View.acting(state.take(ROW + row)))[0] for row in range(6)]
    np.testing.assert_array_equal(together, alone)
