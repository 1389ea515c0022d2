import itertools

import numpy as np
import pytest
from helpers import (
    SMALL_TABLE,
    assert_same_arrays,
    broken_rules,
    card_numbers,
    make_game,
    make_judge,
    run_ticks,
)
from hypothesis import given
from hypothesis import strategies as st

from sparring.core.errors import InputError
from sparring.core.learner import Weights
from sparring.core.matches import duel
from sparring.core.records import Batch
from sparring.games.poker import cards, engine
from sparring.games.poker.chart import by_cell
from sparring.games.poker.opening import opening
from sparring.games.poker.policy import play_of_all
from sparring.games.poker.state import Tables
from sparring.learners.cfr.buckets import classify
from sparring.learners.cfr.layout import make_layout
from sparring.learners.cfr.regrets import _log
from sparring.learners.cfr.states import betting_graph
from sparring.recipes.files import load_recipe

SAMPLED = "learner.exact_iterations=0"


def trained(recipe, settings, ticks, steps):
    algorithm = load_recipe(recipe, settings).make_algorithm()
    run_ticks(algorithm, learner := algorithm.learner(0, "cpu"), range(ticks), steps)
    return algorithm, learner, algorithm.policy(learner.export(), "cpu")


@pytest.fixture(scope="module")
def holdem():
    return trained("holdem-best", SMALL_TABLE, 40, 1000)


@pytest.mark.parametrize(("game", "most"), [("kuhn", 0.005), ("leduc", 0.06)])
def test_small_games_are_nearly_solved(game, most):
    *_, policy = trained("leduc-cfr", [f"game.name={game}", SAMPLED], 500, 2000)
    assert make_judge(game, "exploitability").sample(policy, 1, 0)[0] < most


def test_a_strong_pull_leaves_the_prior():
    pull = ["learner.temperature.start=100", "learner.temperature.prior=[1, 2, 5, 1]"]
    algorithm, _, policy = trained("leduc-cfr", [*pull, SAMPLED], 300, 200)
    expected = {"f": 1 / 8, "c": 2 / 8, "r": 5 / 8}
    assert algorithm.game.ask(policy, "r:Qh") == pytest.approx(expected, abs=0.03)


def test_quick_logarithm():
    numbers = np.geomspace(0.01, 100, 50, dtype=np.float32)
    assert [_log(each) for each in numbers] == pytest.approx(np.log(numbers), rel=0.03)


def test_limit_holdem_with_whole_memory_tells_every_decision_apart():
    recipe = load_recipe("limit-holdem-cfr")
    graph = betting_graph(recipe.make_game().rules, recipe.learner.settings.abstraction)
    # Before the flop there are 8 decisions and 7 ways on; on a later street, 10 and 9.
    assert np.bincount(graph.keys[:, 0]).tolist() == [8, 7 * 10, 7 * 9 * 10, 7 * 9 * 9 * 10]


def test_it_learns_holdem_and_its_hands_replay(holdem):
    algorithm, learner, policy = holdem
    game = algorithm.game
    assert duel(game, policy, game.baseline("uniform"), 500, 0, "aivat").mean() > 1500
    folds = by_cell(opening(policy)[1], np.ones(1326))[0][:, :, engine.FOLD_ACTION]
    aces, seven_two_off, seven_two_suited = folds[0, 0], folds[12, 7], folds[7, 12]
    assert aces < 0.02 < 0.2 < seven_two_off
    assert seven_two_suited == pytest.approx(game.ask(policy, ":7c2c")["f"], abs=1e-5)
    played = algorithm.actor().collect(Weights(0, learner.weights()), 500, 0)
    assert not broken_rules(algorithm.records, played.records)


def test_training_goes_on_the_same_from_a_checkpoint_and_near_it_from_an_export(holdem):
    algorithm, learner, _ = holdem
    first, second, adopted = (algorithm.learner(0, "cpu") for _ in range(3))
    first.load_state_dict(learner.state_dict())
    run_ticks(algorithm, first, range(40, 41), 500)
    second.load_state_dict(first.state_dict())
    adopted.adopt(first.export(), 41)
    for each in (first, second, adopted):
        run_ticks(algorithm, each, range(41, 44), 500)
    assert_same_arrays(first.state_dict(), second.state_dict())
    apart = np.int64(adopted.export()["policy"]) - first.export()["policy"]
    assert abs(apart).mean() < 0.02 * 65_535


def test_hands_that_come_without_regrets_teach_too():
    algorithm = load_recipe("leduc-cfr", [SAMPLED]).make_algorithm()
    learner, actor = algorithm.learner(0, "cpu"), algorithm.actor()
    for tick in range(60):
        played = actor.collect(Weights(tick, learner.weights()), 500, tick)
        learner.update([Batch(played.records, tick)], tick)
    policy = algorithm.policy(learner.export(), "cpu")
    assert make_judge("leduc", "exploitability").sample(policy, 1, 0)[0] < 0.5


def test_bets_between_sizes_are_mapped_pseudo_harmonically(holdem):
    algorithm, _, policy = holdem

    def folds(bet):
        return algorithm.game.ask(policy, f"cc/r{100 + bet}:7d4s/QhTc2d")["f"]

    half, whole = folds(100), folds(200)
    assert abs(half - whole) > 0.01
    # Between 1/2 and 1, a bet of 3/4 is the smaller 3 times in 7.
    assert folds(150) == pytest.approx(3 / 7 * half + 4 / 7 * whole, abs=1e-5)

    def folds_to(bet):
        return algorithm.game.ask(policy, f"r300c/r{300 + bet}:7d4s/QhTc2d")["f"]

    # A quarter of the pot is a half 3 times in 5, and else no bet.
    assert folds_to(150) == pytest.approx(3 / 5 * folds_to(300), abs=1e-5)


@given(st.integers(0, 2**32))
def test_any_legal_betting_gets_a_legal_answer_that_its_range_agrees_with(holdem, seed):
    (algorithm, _, policy), rng = holdem, np.random.default_rng(seed)
    rules, only = algorithm.game.rules, np.arange(1)
    tables = Tables(rules, cards.deal(rules, 1, seed), max_steps=300)
    while len(tables.live()):
        hole, board = tables.holes(only, tables.seats), tables.boards(only)
        (chances,) = policy.strategy(tables.histories, hole, board)
        assert chances.sum() == pytest.approx(1, abs=1e-5)
        assert not chances[tables.menus(only)[0] == engine.NO_MOVE].any()
        group_of, query = policy.ranges(board)
        row = group_of[0, cards.hole_indices(rules, hole)[0]]
        np.testing.assert_array_equal(query(tables.histories, only)[0][row], chances)
        least, most = engine.raise_bounds(rules, tables.state[0])
        amount = least + int((most - least) * rng.random() ** 8)
        tables.play(only, np.array([amount if most and rng.random() < 0.5 else engine.CALL]))


def buckets_of(holes, boards):
    recipe = load_recipe("holdem-best", SMALL_TABLE)
    rules = recipe.make_game().rules
    deck = make_layout(rules, recipe.learner.settings.abstraction).deck
    return classify(rules, deck, np.int8(holes), np.int8(boards), 0)


def test_suits_can_be_swapped_and_later_cards_are_not_seen():
    deals = cards.deal(make_game("holdem").rules, 200, 0)
    textures, buckets = buckets_of(deals[:, None, :2], deals[:, 4:])
    for suits in itertools.islice(itertools.permutations(range(4)), 1, None, 5):
        swapped = deals - deals % 4 + np.take(suits, deals % 4)
        np.testing.assert_equal(
            buckets_of(swapped[:, None, :2], swapped[:, 4:]), (textures, buckets)
        )
    deals[:, 7:] = cards.HIDDEN
    early = buckets_of(deals[:, None, :2], deals[:, 4:])
    np.testing.assert_equal([each[:, :2] for each in early], [textures[:, :2], buckets[:, :2]])


def test_only_what_cannot_be_beaten_is_in_the_first_bucket():
    holes = [card_numbers(each.split()) for each in ("Th 2c", "Kh Kd", "Ad 9c", "Td 3d")]
    _, buckets = buckets_of([holes], [card_numbers(["As", "Kc", "Qd", "Jh", "4s"])])
    assert (buckets[0, 3] == 0).tolist() == [True, False, False, True]


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (["self_play.lag=1"], "needs self_play.lag = 0"),
        (["learner.abstraction.raises=[0.6]"], "0.6, which is not in game.bets"),
        (["learner.abstraction.strengths=200", "learner.abstraction.textures=32"], "The limit"),
        (["game.bets=OFF_TREE_11", "learner.abstraction.raises=[]"], "states"),
    ],
)
def test_tables_that_cannot_be_made_are_refused(settings, complaint):
    with pytest.raises(InputError, match=complaint):
        load_recipe("holdem-best", settings)


def test_a_finer_table_begins_by_playing_as_the_coarser_one_did(holdem):
    _, learner, policy = holdem
    more = ["learner.abstraction.strengths=20", "learner.abstraction.textures=4"]
    finer = load_recipe("holdem-best", SMALL_TABLE + more).make_algorithm()
    (grown := finer.learner(0, "cpu")).catch_up(learner, None, 0, 0)
    refined = finer.policy(grown.export(), "cpu")
    boards = cards.deal(policy.rules, 20, 1)[:, 4:].tolist()
    for calls, shown in ((0, 0), (2, 3), (4, 4), (6, 5)):
        plays = [
            [play_of_all(each, (engine.CALL,) * calls, tuple(board[:shown])) for board in boards]
            for each in (policy, refined)
        ]
        assert np.isclose(*plays, atol=1e-3).all(axis=2).mean() > 0.8
    run_ticks(finer, grown, range(40, 42), 500)
