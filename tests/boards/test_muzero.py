import dataclasses

import numpy as np
import pyarrow as pa
import pytest
import torch
from helpers import SMALL_MUZERO, assert_same_arrays, broken_rules, make_judge, run_ticks
from hypothesis import given
from hypothesis import strategies as st

from sparring.core.errors import InputError
from sparring.core.learner import Weights
from sparring.core.play import Log, Seating
from sparring.core.play import play as play_games
from sparring.core.policy import Decision, Policy
from sparring.core.records import Batch, from_parquet, to_parquet
from sparring.core.trajectories import masks
from sparring.games.cartpole import CartPole
from sparring.learners.muzero.actor import temperatures
from sparring.learners.muzero.losses import returns, unroll
from sparring.learners.muzero.records import SearchTargets
from sparring.learners.muzero.replay import Replay
from sparring.learners.muzero.settings import Temperature
from sparring.learners.muzero.two_hot import bin_centres, expectation, two_hot
from sparring.learning.optimizer import orthogonalised
from sparring.recipes.files import load_recipe

KINDS = {
    "mlp": [
        "connect4",
        "learner.net.kind=mlp",
        "learner.net.history=2",
        "learner.search.root=puct",
    ],
    "graph": ["connect4", "learner.net.history=1", "learner.net.representation_blocks=1"],
    "rules": ["connect4-alphazero", "learner.fit.optimizer=adam", "learner.reanalyse.ratio=1"],
    "resnet": ["gomoku", "game.size=6", "learner.net.history=1"],
    "one player": ["cartpole-muzero"],
}


def small(name, *settings):
    return load_recipe(name, [*SMALL_MUZERO, *settings]).make_algorithm()


def play(algorithm, steps=300, seed=0):
    weights = Weights(0, algorithm.learner(0, "cpu").weights())
    return algorithm.actor().collect(weights, steps, seed)


class Follows(Policy):
    """Each decision's policy is the move that was made, and its value is 0."""

    def __init__(self, lines):
        self._lines = lines

    def act(self, view, memory, noise):
        moves = np.array([self._lines[row][view.state.steps[row]] for row in view.rows])
        nothing = np.zeros(len(moves), np.float32)
        targets = SearchTargets(nothing == 0, nothing > 0, np.eye(9)[moves], nothing)
        return Decision(moves[:, None], nothing, memory, targets._asdict())


def scripted_records(algorithm, *lines):
    game, seeds, log = algorithm.game, np.arange(len(lines)), Log(masks)
    state, policy = game.init(seeds), Follows([game.read_moves(line) for line in lines])
    play_games(state, Seating.alone(policy, len(lines), 2), np.random.default_rng(0), log)
    return algorithm.records.write_searched(state, log, seeds, np.zeros(len(lines)))


def replay_of(algorithm, *tables):
    settings = algorithm.settings
    replay = Replay(algorithm.game, settings.replay, settings.net.history)
    for table in tables:
        for games in algorithm.records.read_games(table):
            replay.add(games)
    return replay


def test_values_alternate_and_an_unroll_stays_in_its_game():
    plain = [
        "learner.targets.discount=1",
        "learner.targets.td_lambda=1",
        "learner.targets.unroll=7",
    ]
    algorithm = small("tictactoe", *plain)
    replay = replay_of(algorithm, scripted_records(algorithm, "14253", "123546879"))
    batch = unroll(replay, algorithm.game, algorithm.settings, np.array([0]), np.array([0]))
    assert batch.values[:, 0].tolist() == [1, -1, 1, -1, 1, 0, 0, 0]
    assert batch.reached[:, 0].tolist() == [True] * 6 + [False] * 2
    assert batch.rewards[:5, 0].tolist() == [0, 0, 0, 0, 1]
    assert (batch.states[5:] == batch.states[5]).all()
    assert not batch.policies[5:].any()


def n_step(rewards, values, discount, steps, td_lambda=1.0, explored=()):
    count, left = len(rewards), np.arange(len(rewards), -1, -1)
    columns = np.float32([*rewards, 0]), np.float32(values), np.isin(np.arange(count + 1), explored)
    return returns(*columns, left, np.arange(count), discount, steps, td_lambda).tolist()


def test_n_step_returns():
    assert n_step([1, 2, 3, 4], [0] * 5, 0.5, 3) == [2.75, 4.5, 5, 4]
    assert n_step([1], [7, 1], 0.9, 5) == pytest.approx([1.9])
    # Half of the one-step return, 1 + 10, and half of the whole, 1 + 2 + 100.
    assert n_step([1, 2], [0, 10, 100], 1.0, 2, td_lambda=0.5)[0] == 57
    assert n_step([0, 0, 1], [0, 0.25, 0, 0], -1.0, 9, explored=[1]) == [-0.25, 0.25, 1]


def test_episode_cut_at_the_limit_is_bootstrapped_and_one_that_fell_is_not(monkeypatch):
    monkeypatch.setattr(CartPole, "spec", dataclasses.replace(CartPole.spec, longest=15))
    algorithm = small("cartpole-muzero")
    rows = replay_of(algorithm, play(algorithm, 600).records).rows
    lasts = rows[(rows["left"] == 0) & (rows["age"] > 0)]
    assert 0 < lasts["ended"].sum() < len(lasts)
    np.testing.assert_array_equal(lasts["value"] == 0, lasts["ended"])


@pytest.mark.parametrize("name", ["connect4", "tictactoe"])
def test_samples_are_real_play_through_any_symmetry_after_the_buffer_has_wrapped(name):
    algorithm = small(name, "learner.net.history=2", "learner.replay.positions=2048")
    game, rng = algorithm.game, np.random.default_rng(0)
    replay = replay_of(algorithm, *(play(algorithm, 1500, seed).records for seed in range(3)))
    assert replay.seen > 2048
    numbers, views = replay.sample(3000, rng)[0], rng.integers(len(game.cell_maps), size=3000)
    batch = unroll(replay, game, algorithm.settings, numbers, views)
    for step, moved in enumerate(batch.reached[1:]):
        before = batch.states[step, moved]
        after = game.advance(before, batch.moves[step, moved])
        np.testing.assert_array_equal(after.positions, batch.states[step + 1, moved])
        np.testing.assert_array_equal(after.rewards, batch.rewards[step, moved])
        np.testing.assert_array_equal(after.terminated, batch.ended[step + 1, moved])
        np.testing.assert_allclose(
            (batch.policies[step, moved] * game.legal(before)).sum(1), 1, 1e-5
        )
    states, moves = batch.frames[:2]
    np.testing.assert_array_equal(states[:, 0], batch.states[0])
    for age in range(2):
        known = moves[:, age] >= 0
        np.testing.assert_array_equal(known, np.count_nonzero(states[:, 0], axis=1) > age)
        after = game.advance(states[known, age + 1], moves[known, age]).positions
        np.testing.assert_array_equal(after, states[known, age])


def test_priorities_follow_errors_weights_undo_them_and_bad_errors_do_no_harm():
    algorithm = small("tictactoe", "learner.replay.priority=0.5", "learner.replay.correction=1")
    replay = replay_of(algorithm, scripted_records(algorithm, "14253"))
    replay.update_priorities(np.arange(5), np.array([1, -4, 9, 0, np.nan]))
    numbers, weights = replay.sample(200_000, np.random.default_rng(0))
    odds = np.sqrt([1, 4, 9, 1e-3, 1e-3])
    np.testing.assert_allclose(np.bincount(numbers) / len(numbers), odds / odds.sum(), atol=0.004)
    np.testing.assert_allclose(np.bincount(numbers, weights) / len(numbers), 0.2, atol=0.02)


@given(st.integers(-1000, 1000), st.integers(1, 10_000), st.integers(2, 51))
def test_two_hot_keeps_the_number(thousandths, bound, bins):
    centres, share = bin_centres(bound, bins), thousandths / 1000
    weights = two_hot(np.array([share * bound]), centres)
    assert np.count_nonzero(weights) <= 2
    found = expectation(np.log(weights + 1e-30), 0, centres)[0]
    assert found == pytest.approx(share * bound, abs=1e-5 * bound)


def test_temperature_falls_with_ticks_and_ends_within_a_game():
    schedule = Temperature(start=1, end=0.2, half_life=10, moves=3)
    assert temperatures(schedule, 10, np.array([0, 2, 3])).tolist() == pytest.approx([0.6, 0.6, 0])


@pytest.mark.parametrize("root", ["puct", "gumbel"])
def test_self_play_varies_only_by_its_temperature_and_noise(root):
    calm = ["opening=0", "random_moves=0", "noise=0"]
    calm = [f"learner.explore.{each}" for each in calm] + [f"learner.search.root={root}"]
    cold = ["learner.temperature.start=0", "learner.temperature.end=0"]
    hot, frozen = (play(small("tictactoe", *calm, *more)).records["actions"] for more in ([], cold))
    assert len(set(map(str, frozen))) == 1 < 10 < len(set(map(str, hot)))


def test_orthogonalised_gradient_keeps_its_directions_and_evens_their_sizes():
    gradient = torch.tensor(np.random.default_rng(0).normal(size=(2, 8, 24)), dtype=torch.float32)
    left, _, right = torch.linalg.svd(gradient, full_matrices=False)
    sizes = left.mT @ orthogonalised(gradient) @ right.mT
    np.testing.assert_allclose(sizes, torch.eye(8).expand(2, 8, 8), atol=0.35)


@pytest.mark.parametrize("kind", KINDS)
def test_restored_learner_goes_on_exactly_and_stored_records_teach_the_same(kind):
    algorithm = small(*KINDS[kind])
    first, second = algorithm.learner(0, "cpu"), algorithm.learner(1, "cpu")
    run_ticks(algorithm, first, range(2), 150)
    second.load_state_dict(first.state_dict())
    live, before = play(algorithm), first.export()
    assert live.records.equals(play(algorithm).records)
    first.update([live], 5)
    second.update([Batch(from_parquet(to_parquet(live.records), "test"), 0)], 5)
    assert_same_arrays(first.state_dict(), second.state_dict())
    assert not np.array_equal(before["stem.weight"], first.export()["stem.weight"])


@pytest.mark.parametrize("policies", [True, False])
def test_reanalyse_refreshes_values_and_if_asked_policies(policies):
    asked = ["learner.reanalyse.ratio=20", f"learner.reanalyse.policies={policies}"]
    algorithm = small("tictactoe", *asked)
    learner = algorithm.learner(0, "cpu")
    learner.update([Batch(scripted_records(algorithm, "14253"), 0)], 0)
    rows = learner._replay.rows[:6]
    assert (rows["value"] != 0).tolist() == [True] * 5 + [False]
    assert (rows["policy"].max(axis=1)[:5] < 1).all() == policies


def test_updates_keep_the_train_to_play_ratio():
    algorithm = small("tictactoe", "learner.replay.ratio=1.5")
    learner, batch = (
        algorithm.learner(0, "cpu"),
        Batch(scripted_records(algorithm, "14253"), 0),
    )
    for tick in range(26):
        learner.update([batch], tick)
    assert learner.state_dict()["optimiser/updates"] == 26 * 5 * 1.5 // 64


def test_muzero_learns_tictactoe():
    quick = ["learner.search.simulations=12", "learner.fit.batch=128", "learner.fit.rate=0.01"]
    algorithm = load_recipe("tictactoe", [*quick, "learner.net.width=48"]).make_algorithm()
    learner, judge = algorithm.learner(0, "cpu"), make_judge("tictactoe", "solved")
    before = judge.sample(algorithm.policy(learner.export(), "cpu"), 1, 0)[0]
    run_ticks(algorithm, learner, range(20), 2000)
    assert before < 55 < 88 < judge.sample(algorithm.policy(learner.export(), "cpu"), 1, 0)[0]


def changed(table, name, change, row=3):
    values = table[name].to_pylist()
    values[row] = change(values[row])
    index = table.schema.get_field_index(name)
    return table.set_column(index, name, pa.array(values, table.schema.field(name).type))


@pytest.mark.parametrize(
    ("column", "change", "rule"),
    [
        ("actions", lambda moves: [*moves[:-1], moves[0]], "every action is legal"),
        ("actions", lambda moves: [*moves[:-1], 99], "every action is legal"),
        ("actions", lambda moves: [*moves, 0], "every decision has"),
        ("outcome", lambda outcome: outcome + 1, "games replay as they were recorded"),
        ("start", lambda start: bytes([1, *start[1:]]), "games begin at the start"),
        ("values", lambda values: values[1:], "every decision has"),
        ("values", lambda values: [np.nan, *values[1:]], "values are within the game's range"),
        ("legal", lambda masks: bytes([255] * len(masks)), "games replay as they were recorded"),
        ("searched", lambda flags: [0] * len(flags), "every decision has"),
        ("last_value", lambda _: 0.5, "a game that has ended has no value left"),
        ("policies", lambda shares: [2 * each for each in shares], "visit distributions sum to 1"),
        ("policies", lambda shares: [-1, 2, *[0] * 7, *shares[9:]], "are not negative"),
        ("policies", lambda shares: [1 / 9] * len(shares), "illegal moves get no visits"),
    ],
)
def test_audit_names_the_rule_and_the_game(column, change, rule):
    algorithm = small("tictactoe", "learner.explore.opening=0")
    honest = play(algorithm).records
    assert not broken_rules(algorithm.records, honest)
    breaches = broken_rules(algorithm.records, changed(honest, column, change))
    first_rule, rows = next(iter(breaches.items()))
    assert (rule in first_rule, rows) == (True, [3])


def test_model_that_promises_more_than_a_win_still_records_values_in_range():
    algorithm = small("tictactoe")
    weights = algorithm.learner(0, "cpu").weights()
    # Every move wins, leaves the other player lost, and does not end the game.
    weights["heads.bias"][9:] = 10 * np.array([1, 0, 0, 0, 0, 1, 0, 1])
    played = algorithm.actor().collect(Weights(0, weights), 100, 0).records
    assert algorithm.records.audit(played)["largest_value"].max() == pytest.approx(1)


def test_audit_finds_a_game_that_was_left_unfinished():
    algorithm = small("tictactoe")
    finished, cut = scripted_records(algorithm, "14253", "14253").to_pylist()
    # X's decisions come first, and its third is the winning move.
    for name in ("actions", "rewards", "log_probabilities", "searched", "explored", "values"):
        del cut[name][2]
    del cut["policies"][18:27]
    cut |= {"steps": 4, "lengths": [2, 2], "legal": cut["legal"][:4] + cut["legal"][6:]}
    table = pa.Table.from_pylist([finished, cut], algorithm.records.schema)
    assert broken_rules(algorithm.records, table) == {"games replay as they were recorded": [1]}


@pytest.mark.parametrize(
    ("name", "settings", "complaint"),
    [
        ("leduc", ["learner.name=muzero"], "cannot learn leduc, which has hidden information"),
        ("connect4", ["learner.name=nfsp"], "NFSP is for the heads-up poker games"),
        ("cartpole-muzero", ["learner.net.kind=resnet"], "needs a board"),
        ("othello", ["learner.net.kind=graph"], "is for tictactoe, connect4 and gomoku"),
        ("cartpole-muzero", ["learner.targets.discount=1"], "discount below 1"),
        ("connect4", ["learner.search.simulations=0"], "at least 2"),
        ("connect4", ["judges.champion.bar=0.3"], "takes no bar"),
        ("connect4", ["judges.solved.every=1"], "--set judges.solved.file=FILE"),
        ("connect4", ["judges.lost-lines.gate=false"], "far too many lines"),
        ("connect4", ["judges.return.gate=false"], "games without rivals"),
    ],
)
def test_parts_that_do_not_fit_are_refused(name, settings, complaint):
    with pytest.raises(InputError, match=complaint):
        load_recipe(name, settings)


def test_records_keep_their_starts_when_the_actor_plays_on():
    algorithm = small("cartpole-muzero")
    actor, weights = algorithm.actor(), Weights(0, algorithm.learner(0, "cpu").weights())
    batches = [actor.collect(weights, 300, seed) for seed in range(3)]
    for batch in batches:
        assert not broken_rules(algorithm.records, batch.records)
    assert batches[-1].records.equals(algorithm.actor().collect(weights, 300, 2).records)


def test_equal_games_have_one_fingerprint_whatever_their_seeds():
    algorithm = small("tictactoe")
    records = scripted_records(algorithm, "14253", "15243", "14253")
    first, other, same = algorithm.records.audit(records)["fingerprint"]
    assert first == same != other
