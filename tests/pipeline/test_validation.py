import json
import math
import pickle

import numpy as np
import pyarrow as pa
import pytest
from helpers import SMALL
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import spoil

from sparring.core.audits import Audit, BadRecords, repeated_runs
from sparring.core.errors import SparringError
from sparring.core.learner import Weights
from sparring.core.records import Check, RecordsDigest, from_parquet, to_parquet, with_origin
from sparring.infra.store.opening import open_store
from sparring.recipes.files import load_recipe
from sparring.runs.validation import check_games, require_passed

FAULTY = [
    "learner.name=toys:FaultyPoker",
    "self_play.steps_per_tick=2001",
    "self_play.ticks_per_round=6",
    "self_play.lag=1",
]


def honest_records(name, steps=2000):
    algorithm = load_recipe(name, SMALL).make_algorithm()
    batch = algorithm.actor().collect(Weights(0, algorithm.learner(0, "cpu").weights()), steps, 0)
    return algorithm.records, with_origin(batch, 0, 0).records


def broken_row(columns, low, high):
    audit = Audit()
    audit.add(Check("rule", "x", low, high), columns.get("x"), lambda row: [0, 0, row])
    try:
        require_passed(pickle.loads(pickle.dumps(audit)))
    except BadRecords as error:
        return error.finding.get("game")
    return "none"


@pytest.mark.parametrize(
    ("fault", "rule", "where"),
    [
        ("empty", "every actor delivers games", "actor 1, tick 3"),
        ("nan reward", "rewards are finite", "actor 1, tick 3, game 3"),
        ("stale", "weights are fresh", "actor 1, tick 3, game 0"),
        ("same games", "actors play different games", "actor 1, tick 0, game 0"),
        ("lost column", "records have the game's columns", "actor 1, tick 3"),
    ],
)
def test_corruption_is_named_set_aside_and_registers_nothing(improve, registry, fault, rule, where):
    with pytest.raises(SparringError, match=f'Round 1 failed.*"{rule}.*" is broken at {where}'):
        improve("leduc", rounds=2, actors=2, settings=[*FAULTY, f"learner.fault={fault}"])
    store = open_store()
    assert registry.numbers("leduc") == []
    assert store.keys("models/leduc/records") == store.keys("models/leduc/checkpoints") == []
    report = json.loads(store.get("models/leduc/set-aside/000001-001/report.json"))
    assert (report["rule"][: len(rule)], report["actor"]) == (rule, 1)


def test_round_after_a_bad_one_has_other_seeds_and_none_of_its_updates(improve, registry):
    improve("leduc", rounds=1, actors=2, settings=FAULTY)
    with pytest.raises(SparringError, match="Round 2 failed"):
        improve("leduc", rounds=1, actors=2, settings=[*FAULTY, "learner.fault=same games"])
    improve("leduc", rounds=1, actors=2, settings=FAULTY)
    improve("leduc", name="clean", rounds=2, actors=2, settings=FAULTY)
    retried, clean = (registry.version(name, "staging") for name in ("leduc", "clean"))
    assert (retried.number, retried.origin.tick) == (clean.number, clean.origin.tick) == (2, 12)
    assert retried.origin.records_sha256 != clean.origin.records_sha256


@pytest.mark.smoke
def test_records_changed_between_learner_and_store_register_nothing(
    improve, registry, toy, monkeypatch
):
    from sparring.runs.training import Training

    def lose_a_game(_):
        from sparring.infra.workers import recorder

        whole = recorder.to_parquet
        recorder.to_parquet = lambda records: whole(records.slice(1))

    def spoiled(run):
        run.pool.fetch([run.pool.recorders[0].__ray_call__.remote(lose_a_game)])
        return new_round(run)

    new_round = Training.new_round
    monkeypatch.setattr(Training, "new_round", spoiled)
    with pytest.raises(SparringError, match="what was validated is what was trained on"):
        improve(toy, rounds=1)
    assert registry.numbers("toy") == []


@pytest.mark.parametrize("name", ["kuhn", "holdem"])
@pytest.mark.parametrize(
    ("fault", "rule"),
    [
        ("missing reward", "columns"),
        ("infinite reward", "rewards are finite"),
        ("policy of 0.7", "policies sum to 1"),
        ("illegal move", "moves are legal"),
        ("wrong payoff", "payoffs follow from the rules"),
        ("nan policy", "sum to 1"),
        ("unfinished", "finish the hand"),
        ("repeated card", "distinct"),
        ("unknown card", "from the deck"),
    ],
)
@pytest.mark.smoke
def test_other_faults_are_caught_in_other_games(services, name, fault, rule):
    kind, records = honest_records(name)
    check_games(kind, records, 0, may_repeat=False)
    with pytest.raises(BadRecords, match=f"{rule}.* actor 0, tick 0, game 3"):
        check_games(kind, spoil(records, fault), 0, may_repeat=False)


def test_weight_on_an_illegal_move_is_caught():
    kind, records = honest_records("leduc")
    stray = kind.audit(spoil(records, "illegal policy"))["stray_probability"]
    assert np.flatnonzero(stray).tolist() == [3]


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ({"x": np.full(3, np.nan)}, 0),
        ({"x": np.array([0, np.inf])}, 1),
        ({"x": np.zeros(0)}, None),
        ({"y": np.zeros(3)}, None),
        ({"x": np.array(["a", "b"])}, None),
    ],
)
def test_what_bounds_alone_would_pass_and_checks_that_error_are_failures(columns, row):
    assert broken_row({"x": np.zeros(3)}, 0, math.inf) == "none"
    assert broken_row(columns, 0, math.inf) == row


@settings(max_examples=25, deadline=None)
@given(
    st.lists(
        st.floats(-2, 2, allow_subnormal=False) | st.floats(allow_subnormal=False),
        min_size=1,
        max_size=6,
    )
)
def test_extremes_give_the_verdict_that_every_row_would(values):
    expected = next((row for row, value in enumerate(values) if not -1 <= value <= 1), "none")
    assert broken_row({"x": np.array(values)}, -1, 1) == expected


@pytest.mark.parametrize("kinds", [1, 2, 6, 30, 10**12])
def test_tiny_games_may_repeat_naturally(kinds):
    rng = np.random.default_rng(0)
    skewed = np.int64(kinds * rng.random(500_000) ** 3)
    assert (repeated_runs(skewed) == -1).all()


def test_copied_stream_is_found_even_in_kuhn():
    kind, records = honest_records("kuhn", 100_000)
    games = kind.audit(records)["fingerprint"]
    assert repeated_runs(np.concatenate([games, games[500:600]]))[len(games)] == 500


@given(st.lists(st.integers(0, 500), max_size=4))
def test_digest_does_not_depend_on_how_records_are_cut_or_stored(cuts):
    records = pa.table(
        {"a": range(500), "b": [[i] * (i % 3) for i in range(500)], "c": ["x"] * 500}
    )
    whole, pieces, other = RecordsDigest(), RecordsDigest(), RecordsDigest()
    whole.update(from_parquet(to_parquet(records), "test"))
    other.update(records.slice(1))
    for start, stop in zip([0, *sorted(cuts)], [*sorted(cuts), 500], strict=True):
        pieces.update(records.slice(start, stop - start))
    assert whole.hexdigest() == pieces.hexdigest() != other.hexdigest()
