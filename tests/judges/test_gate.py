import gate as simulation
import numpy as np
import pytest
from helpers import Weighted, all_in_or_fold, make_game, make_judge
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from sparring.judges.gate import Evidence, decide
from sparring.judges.schedule import Schedule
from sparring.judges.scores import score_of
from sparring.judges.student import t_quantile
from sparring.recipes.files import load_recipe
from sparring.recipes.sections import Gate, Judging

CASES = simulation.cases()
RNG = np.random.default_rng(0)


def around(mean, spread=100, count=2000):
    return RNG.normal(mean, spread, count)


@pytest.mark.parametrize("case", [name for name in CASES if name.startswith("equal")])
def test_equal_candidates_are_called_better_or_worse_within_the_stated_rate(case):
    found = simulation.verdicts(CASES[case], first_look=2000, trials=600)
    assert max(found["better"], found["worse"]) <= Gate().error_rate


def test_rare_ruin_would_fool_the_gate_without_the_worst_case_sample():
    case = CASES["equal, a stack lost 1 in 10,000"]
    assert simulation.verdicts(case, 2000, trials=100, stake=None)["better"] > 0.5


@pytest.mark.parametrize("case", [name for name in CASES if not name.startswith("equal")])
def test_better_candidates_are_promoted(case):
    assert simulation.verdicts(CASES[case], first_look=2000, trials=200)["better"] > 0.9


def test_forty_draws_are_undecided():
    assert decide([Evidence("", np.zeros(40), np.zeros(40))], Gate()).verdict == "undecided"


def test_a_handful_of_wins_is_undecided():
    assert decide([Evidence("", np.ones(5), np.zeros(5))], Gate()).verdict == "undecided"


@given(st.lists(st.tuples(st.integers(-30, 30), st.integers(-30, 30)), min_size=1, max_size=3))
def test_swapping_candidate_and_champion_mirrors_the_verdict(means):
    evidence = [Evidence("", around(a), around(b), stake=1000) for a, b in means]
    mirror = {"better": "worse", "worse": "better", "undecided": "undecided"}
    swapped = decide([each.swapped() for each in evidence], Gate()).verdict
    assert swapped == mirror[decide(evidence, Gate()).verdict]


def test_worse_of_two_scores_decides():
    superb = Evidence("turn", around(15_000), around(-1800))
    assert (
        decide([superb, Evidence("start", around(-3000), around(-2000))], Gate()).verdict == "worse"
    )
    assert (
        decide([superb, Evidence("start", around(-1500), around(-2000))], Gate()).verdict
        == "better"
    )


def test_all_in_or_fold_is_not_promoted_even_over_a_champion_with_worse_lbr():
    game, bar = make_game("holdem"), load_recipe("holdem").judges["always-fold"][0].bar
    judge = make_judge("holdem", "match", opponent="always-fold")
    won = judge.sample(Weighted(game, all_in_or_fold), 10_000, seed=0)
    evidence = [
        Evidence("lbr", around(15_400), around(-1860)),
        Evidence("lbr-preflop", around(-3030), around(-4260)),
        Evidence("always-fold", won, around(612, count=10_000), ranks=False, bar=bar),
    ]
    assert decide(evidence[:2], Gate()).verdict == "better"
    assert decide(evidence, Gate()).verdict == "worse"
    assert decide([each.swapped() for each in evidence], Gate()).verdict == "better"


def test_exact_scores_need_no_margin():
    def verdict(ours, theirs):
        return decide([Evidence("", np.array([ours]), np.array([theirs]), True)], Gate()).verdict

    assert [verdict(x, 1) for x in (1.0001, 1, 0.9999)] == ["better", "undecided", "worse"]


def test_interval_is_students_within_the_stake():
    samples = around(3, count=12)
    score = score_of(make_judge("holdem", "match"), samples)
    expected = stats.ttest_1samp(samples, 0).confidence_interval()
    assert (score.low, score.high, score.n) == pytest.approx((*expected, 24))
    assert score_of(make_judge("leduc", "match"), np.array([13.0, 13, 1])).high == 13


@given(st.integers(1, 30) | st.integers(1, 10**8), st.sampled_from([0.25, 0.025, 0.003, 1e-7]))
def test_t_quantiles_match_scipy(freedom, tail):
    assert t_quantile(freedom, tail) == pytest.approx(stats.t.isf(tail, freedom), rel=1e-3)


def sittings(judges, costs, rounds):
    schedule, elapsed, found = Schedule(judges), 0.0, []
    for number in range(1, rounds + 1):
        elapsed += 10
        found.append(schedule.next_sitting(elapsed, last=number == rounds))
        for name in found[-1][0]:
            schedule.charge(name, costs[name])
            elapsed += costs[name]
    return found, elapsed


def test_each_judge_keeps_its_own_cadence_and_the_last_round_is_always_judged():
    judges = {"often": Judging(every=2), "seldom": Judging(every=5)}
    found, _ = sittings(judges, {"often": 0, "seldom": 0}, 8)
    assert [names for names, _ in found] == [
        *([], ["often"], [], ["often"], ["often", "seldom"], [], ["often"]),
        ["often", "seldom"],
    ]
    assert [number for number, (_, gate) in enumerate(found, 1) if gate] == [5, 8]


def test_slow_judge_keeps_to_its_share_and_does_not_hold_up_a_quick_one():
    judges = {"quick": Judging(), "slow": Judging(share=0.1, gate=False)}
    found, elapsed = sittings(judges, {"quick": 0.1, "slow": 50}, 1000)
    assert all(gate for _, gate in found)
    assert sum(50 for names, _ in found if "slow" in names) / elapsed == pytest.approx(
        0.1, abs=0.01
    )
