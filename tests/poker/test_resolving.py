import numpy as np
import pytest
from helpers import SMALL_TABLE, assert_same_arrays, make_judge, run_ticks, scores

from sparring.bundles.player import Player
from sparring.games.poker import cards, engine
from sparring.games.poker.policy import play_of_all
from sparring.games.poker.spots.ranges import read_cards
from sparring.judges.poker.exploitability import best_response_values
from sparring.judges.scores import standard_error
from sparring.learners.cfr.settings import Search
from sparring.learners.cfr.subgames import Subgames
from sparring.recipes.files import load_recipe


def trained(name, settings, ticks, steps):
    recipe = load_recipe(name, settings)
    algorithm = recipe.make_algorithm()
    run_ticks(algorithm, learner := algorithm.learner(0, "cpu"), range(ticks), steps)
    return Player(name, recipe, learner.export()), learner


def searching(player, **settings):
    changes = [f"learner.search.{key}={value}" for key, value in settings.items()]
    return player.with_settings(changes).policy("cpu")


def exploitability(policy):
    return np.mean(best_response_values(policy.rules, policy))


@pytest.fixture(scope="module")
def leduc():
    return trained("leduc-cfr", [], 10, 100)[0]


@pytest.fixture(scope="module")
def holdem():
    return trained("holdem-best", SMALL_TABLE, 40, 1000)[0]


def test_exact_cfr_solves_leduc_and_kuhn_in_a_round_and_finds_their_values(leduc):
    kuhn = trained("leduc-cfr", ["game.name=kuhn"], 10, 100)[0]
    for player, value in ((leduc, -0.0856), (kuhn, -1 / 18)):
        policy = player.policy("cpu")
        assert exploitability(policy) < 1e-4
        assert best_response_values(policy.rules, policy)[0] == pytest.approx(value, abs=2e-4)


def test_exact_cfr_resumes_exactly_and_takes_over_from_sampling_and_back():
    exact, sampled = (
        load_recipe("leduc-cfr", [f"learner.exact_iterations={n}"]).make_algorithm()
        for n in (50, 0)
    )
    first, second, third = (
        exact.learner(0, "cpu"),
        exact.learner(0, "cpu"),
        sampled.learner(0, "cpu"),
    )
    run_ticks(sampled, third, range(2), 100)
    first.load_state_dict(third.state_dict())
    run_ticks(exact, first, range(2), 100)
    second.load_state_dict(first.state_dict())
    for each in (first, second):
        run_ticks(exact, each, range(2, 4), 100)
    assert_same_arrays(first.state_dict(), second.state_dict())
    third.load_state_dict(first.state_dict())
    assert exploitability(sampled.policy(third.export(), "cpu")) < 0.005


def test_in_leduc_the_floor_under_the_opponents_range_takes_most_of_the_harm_out_of_resolving(
    leduc,
):
    unsafe = exploitability(searching(leduc, iterations=150, floor=0, tremble=0))
    assert exploitability(searching(leduc, iterations=150)) < unsafe / 2


def test_in_leduc_search_improves_a_weak_blueprint():
    weak = trained("leduc-cfr", ["learner.exact_iterations=15"], 1, 100)[0]
    table = exploitability(weak.policy("cpu"))
    assert exploitability(searching(weak, iterations=150)) < 0.8 * table
    assert exploitability(searching(weak, iterations=150, first_street=0)) < 0.3 * table


def test_play_is_a_function_of_the_position_whatever_was_asked_before(holdem):
    positions = [
        "r300c/r777:AsKd/Qh7c2d",
        "r250c/cc/cr1234:7s7d/Qh7c2d/9s",
        "cc/cc/cc/:2c3c/Qh7c2d/9s/Ad",
    ]
    game = holdem.recipe.make_game()
    first, second = (searching(holdem, iterations=10) for _ in range(2))
    answers = [game.ask(first, each) for each in positions]
    assert answers == [game.ask(second, each) for each in positions[::-1]][::-1]
    assert answers[0] != game.ask(holdem.policy("cpu"), positions[0])
    assert game.ask(first, "r300:AsKd") == game.ask(holdem.policy("cpu"), "r300:AsKd")


def test_it_sees_the_real_board_and_the_real_bet(holdem):
    policy, game = searching(holdem, iterations=60), holdem.recipe.make_game()
    # The board plays for both, so folding would give half the pot away.
    assert game.ask(policy, "cc/cc/cc/r20000:2c3d/AsKsQs/Js/Ts")["f"] == 0
    assert game.ask(policy, "cc/cc/r20000:JsTs/AsKsQs/2d")["f"] == 0
    assert game.ask(policy, "cc/cc/r20000:7c3d/AsKsQs/2d")["f"] == 1
    board = tuple(read_cards("Qh7c2d9s4h"))
    folds = [
        play_of_all(policy, (*[engine.CALL] * 6, bet), board)[:, engine.FOLD_ACTION].mean()
        for bet in (230, 270, 1000)
    ]
    assert folds[0] < folds[1] < folds[2]


def test_a_bet_off_the_tree_gains_next_to_nothing_against_its_nested_solution():
    rules = load_recipe("holdem-best").make_game().rules
    board = int(cards.card_sets(np.int8([read_cards("Qh7c2d9s4h")]))[0])
    subgames, history = Subgames(rules, Search(iterations=150)), (1000, *[engine.CALL] * 5)
    parent = subgames.solve_street(0, history, board, np.ones((2, 1326)))
    child = subgames.solve_after_bet(parent, 0, 0, history, 2500).solver
    declined, bet = child.mean_values[1, 1:3] / 990
    assert np.maximum(bet - declined, 0).mean() < 0.01 * 2000


@pytest.mark.parametrize(("game", "check_to"), [("leduc", "preflop"), ("holdem", "turn")])
def test_lbr_over_ranges_agrees_with_lbr_on_the_holding_dealt_and_varies_less(
    game, check_to, holdem
):
    policy = (
        holdem.policy("cpu")
        if game == "holdem"
        else load_recipe(game).make_game().baseline("uniform")
    )
    dealt, ranges = (
        scores(make_judge(game, "lbr", check_to=check_to, estimator=estimator), policy, chunks)
        for estimator, chunks in (("dealt", 16), ("ranges", 2))
    )
    assert abs(dealt.mean() - ranges.mean()) < 3 * np.hypot(*map(standard_error, (dealt, ranges)))
    assert ranges.std() < dealt.std()


def test_training_judges_the_table_alone():
    player = Player("x", recipe := load_recipe("holdem-best"), {})
    assert recipe.learner.settings.search.iterations and player.slow_games
    assert not player.as_judged_in_training().slow_games


def test_the_deeper_stack_can_put_the_shorter_all_in():
    player = trained("holdem-best", [*SMALL_TABLE, "game.stacks=[2000, 20000]"], 1, 100)[0]
    history, board = (1200, *[engine.CALL] * 5), tuple(read_cards("QsJsTs2d3c"))
    assert play_of_all(searching(player, iterations=40), history, board)[:, -1].mean() > 0.01


def test_a_long_war_of_raises_costs_few_solves(holdem):
    war = "cc/" + "".join(f"r{amount}" for amount in range(200, 15_000, 100))
    policy, game = searching(holdem, iterations=10), holdem.recipe.make_game()
    for position in (f"{war}:AsAd/Ah7c2d", f"{war}c/:AsAd/Ah7c2d/3s"):
        assert game.ask(policy, position).get("f", 0) == 0
    assert policy._locate.cache_info().misses < 25


@pytest.mark.parametrize(
    ("recipe", "settings"),
    [
        ("holdem-best", [*SMALL_TABLE, "game.stacks=[900, 3000]", "learner.search.bets=[0.3]"]),
        ("limit-holdem-cfr", []),
    ],
)
def test_it_plays_whole_hands_against_any_legal_betting(recipe, settings):
    player = trained(recipe, settings, 1, 100)[0]
    other = (
        load_recipe("holdem", ["game.bets=OFF_TREE_5", *settings[-2:-1]])
        if settings
        else player.recipe
    )
    game, policy = player.recipe.make_game(), searching(player, iterations=3)
    assert not len(game.play_match(policy, other.make_game().baseline("uniform"), 15, 0).live())
