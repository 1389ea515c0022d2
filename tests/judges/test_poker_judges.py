import numpy as np
import pyspiel
import pytest
from helpers import Weighted, algorithm_of, all_in_or_fold, make_game, make_judge, scores
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability as spiel_exploitability

from sparring.core.errors import InputError
from sparring.core.matches import duel
from sparring.games.poker.rules import longest_hand
from sparring.judges.poker.exploitability import best_response_values
from sparring.judges.poker.lbr import LbrHands
from sparring.judges.scores import standard_error

HOLDEM, LEDUC = make_game("holdem"), make_game("leduc")


def reference_policy(game, name):
    def by_rank(holes, boards, legal):
        rank = holes[:, 0] // game.rules["suits"]
        return np.column_stack([3 - rank, np.full(len(rank), 2), 1 + rank])

    if name == "weights_1_2_3":
        return Weighted(game, lambda *_: np.array([1, 2, 3]))
    return (
        Weighted(game, by_rank)
        if name == "by_private_rank"
        else game.baseline(name.replace("_", "-"))
    )


def random_policy(game, seed):
    table = np.random.default_rng(seed).random((3, 4, 3)) ** 2
    return Weighted(game, lambda holes, boards, _: table[holes[:, 0] // 2, boards[:, 0] // 2])


@pytest.mark.parametrize("name", ["kuhn", "leduc"])
def test_best_responses_match_the_reference(reference, name):
    game = make_game(name)
    for policy, expected in reference("kuhn_leduc.json")[f"{name}_poker"]["policies"].items():
        values = best_response_values(game.rules, reference_policy(game, policy))
        assert values == pytest.approx(expected["best_response_value"], abs=1e-6), policy


@pytest.mark.parametrize("name", ["kuhn", "leduc"])
def test_head_to_head_matches_the_reference(reference, name):
    game, table = (
        make_game(name),
        reference("kuhn_leduc.json")[f"{name}_poker"]["value_p0_row_vs_column"],
    )
    first, second = "by_private_rank", "uniform"
    results = duel(game, reference_policy(game, first), reference_policy(game, second), 100_000, 0)
    expected = (table[first][second] - table[second][first]) / 2
    assert abs(results.mean() - expected) <= 3 * standard_error(results) < expected / 5


def test_exploitability_of_a_policy_that_reads_its_cards_matches_openspiel():
    ours, game = random_policy(LEDUC, 0), pyspiel.load_game("leduc_poker")
    theirs, names = spiel_policy.TabularPolicy(game), ["Jh", "Js", "Qh", "Qs", "Kh", "Ks"]
    for row, state in zip(theirs.action_probability_array, theirs.states, strict=True):
        shown = state.public_card() >= 0
        streets = [state.round1(), state.round2()][: 1 + shown]
        betting = "/".join("".join("fcr"[action] for action in street) for street in streets)
        held = [state.private_card(state.current_player()), state.public_card()][: 1 + shown]
        answer = LEDUC.ask(ours, f"{betting}:{'/'.join(names[card] for card in held)}")
        row[:] = [answer.get(action, 0) for action in "fcr"]
    found = make_judge("leduc", "exploitability").sample(ours, 1, 0)[0]
    assert found == pytest.approx(spiel_exploitability.exploitability(game, theirs), abs=1e-6)


def test_exact_exploitability_of_holdem_is_refused_naming_lbr():
    with pytest.raises(InputError, match="LBR"):
        make_judge("holdem", "exploitability")


@pytest.mark.parametrize("judge", ["lbr", "lbr-preflop"])
def test_lbr_wins_exactly_the_blinds_from_always_fold(judge):
    assert set(scores(make_judge("holdem", judge), HOLDEM.baseline("always-fold"), 1)) == {750}


@pytest.mark.parametrize(
    ("baseline", "published", "margin"), [("always-call", 48_500, 550), ("uniform", 16_320, 250)]
)
def test_lbr_agrees_with_an_independent_implementation(baseline, published, margin):
    samples = scores(make_judge("holdem", "lbr"), HOLDEM.baseline(baseline), 40)
    assert abs(samples.mean() - published) < margin + 2.5 * standard_error(samples)


@pytest.mark.parametrize("seed", range(3))
def test_lbr_is_a_useful_lower_bound_on_leduc(seed):
    policy = random_policy(LEDUC, seed)
    exact = make_judge("leduc", "exploitability").sample(policy, 1, 0)[0]
    samples = make_judge("leduc", "lbr-preflop").sample(policy, 10_000, seed)
    assert exact / 2 < samples.mean() < exact + 3 * standard_error(samples)


def test_lbr_does_not_see_the_agents_cards():
    def betting(swap):
        hands = LbrHands(HOLDEM, HOLDEM.rules, HOLDEM.baseline("uniform"), 100, 50, seed=1)
        for row, deal in enumerate(hands.tables.deals if swap else []):
            agent = 2 - 2 * (row % 2)
            deal[agent : agent + 2] = np.setdiff1d(np.arange(52), deal)[:2]
        return hands.play(check_to=0), hands.tables.histories

    np.testing.assert_equal(betting(swap=False), betting(swap=True))


def test_all_in_or_fold_fools_lbr_from_the_turn_but_not_from_the_start():
    policy = Weighted(HOLDEM, all_in_or_fold)
    assert scores(make_judge("holdem", "lbr"), policy, 3).mean() < -8000
    assert scores(make_judge("holdem", "lbr-preflop"), policy, 6).mean() > 1000


@pytest.mark.parametrize("baseline", ["always-raise", "uniform"])
def test_policy_against_itself_scores_exactly_zero(baseline):
    policy = HOLDEM.baseline(baseline)
    assert not duel(HOLDEM, policy, policy, 500, seed=0).any()


def test_swapping_the_players_mirrors_the_result():
    first, second = HOLDEM.baseline("uniform"), HOLDEM.baseline("always-call")
    results = duel(HOLDEM, first, second, 500, seed=0)
    assert results.any()
    np.testing.assert_array_equal(results, -duel(HOLDEM, second, first, 500, seed=0))


def test_players_with_different_bet_sets_can_meet():
    other = make_game("holdem", "game.bets=OFF_TREE_11")
    assert HOLDEM.same_rules(other)
    assert not HOLDEM.same_rules(make_game("holdem", "game.stacks=[5000,5000]"))
    results = duel(HOLDEM, HOLDEM.baseline("always-fold"), other.baseline("always-raise"), 50, 0)
    assert set(results) == {-750}


@pytest.mark.parametrize("name", ["kuhn", "leduc"])
def test_every_estimator_is_unbiased_and_aivat_needs_far_fewer_hands(reference, name):
    game, pair = make_game(name), ("by_private_rank", "uniform")
    first, second = pair
    table = reference("kuhn_leduc.json")[f"{name}_poker"]["value_p0_row_vs_column"]
    expected, errors = (table[first][second] - table[second][first]) / 2, {}
    players = [reference_policy(game, each) for each in pair]
    for estimator in game.estimators:
        results = duel(game, *players, 1000 if estimator == "ranges" else 20_000, 0, estimator)
        errors[estimator] = standard_error(results)
        assert abs(results.mean() - expected) <= 3 * errors[estimator] + 1e-6, estimator
    assert errors["aivat"] < errors["raw"] / 3


def test_aivat_agrees_with_chips_in_holdem_where_holdings_block_each_other():
    first, second = Weighted(HOLDEM, all_in_or_fold), HOLDEM.baseline("always-call")
    few = duel(HOLDEM, first, second, 400, 0, "aivat")
    many = duel(HOLDEM, first, second, 100_000, 0, "raw")
    error = np.hypot(standard_error(few), standard_error(many))
    assert abs(few.mean() - many.mean()) < 3 * error < many.mean() / 3
    # Over all holdings, nobody is ahead on any board.
    folds = duel(HOLDEM, HOLDEM.baseline("always-raise"), second, 20, 0, "aivat")
    assert folds == pytest.approx(0, abs=1e-6)
    assert not duel(HOLDEM, first, first, 50, 0, "aivat").any()


def test_learned_response_nearly_reaches_the_exact_value_on_leduc():
    policy = random_policy(LEDUC, 1)
    exact = make_judge("leduc", "exploitability").sample(policy, 1, 0)[0]
    samples = make_judge("leduc", "learned-response", hands=100_000).sample(policy, 10_000, 0)
    assert 0.9 * exact < samples.mean() < exact + 3 * standard_error(samples)


def test_early_all_ins_show_up_an_agent_that_fools_lbr():
    judge = make_judge("holdem", "early-all-ins")
    assert judge.sample(Weighted(HOLDEM, all_in_or_fold), 500, 0).mean() > 30
    assert not judge.sample(HOLDEM.baseline("always-raise"), 500, 0).any()


@pytest.mark.parametrize("name", ["ppo", "dqn"])
def test_a_net_that_reads_observations_is_judged_as_it_plays(name):
    algorithm = algorithm_of("leduc", name)
    game, exported = algorithm.game, algorithm.learner(0, "cpu").export()
    plain = algorithm.new_policy("cpu", exploring=False)
    plain.load(exported)
    served, rival = algorithm.policy(exported, "cpu"), game.baseline("uniform")
    np.testing.assert_array_equal(
        duel(game, plain, rival, 300, 0), duel(game, served, rival, 300, 0)
    )
    assert make_judge("leduc", "exploitability").sample(served, 1, 0) > 0.5


def test_a_hand_between_two_bet_sets_can_outlast_the_games_own():
    few, many = (make_game("holdem", f"game.bets=[{size}]") for size in (3, 0.1))
    tables = few.play_match(many.baseline("always-raise"), many.baseline("always-raise"), 2, 0)
    assert (tables.state["steps"] > longest_hand(few.rules) + 8).all()
    assert (tables.state["put_in"] == 20_000).all()
