import itertools

import numpy as np
import pytest
from helpers import SMALL, SMALL_MUZERO, make_judge, run_ticks

from sparring.core.errors import InputError
from sparring.core.learner import Weights
from sparring.core.matches import play_lineups
from sparring.core.policy import View
from sparring.judges.plateau import Plateau, next_recipe
from sparring.recipes.files import load_recipe
from sparring.recipes.writing import annotated_toml

PHASED = """
extends = "tictactoe"
learner.net.width = 16

[phases.wider]
from_steps = 1e4
learner.net.width = 32
learner.search.simulations = 6

[phases.last]
learner.fit.rate = 0.0001
self_play.ticks_per_round = 3
"""


@pytest.fixture
def phased(tmp_path):
    (tmp_path / "phased.toml").write_text(PHASED)
    return str(tmp_path / "phased.toml")


def test_phases_add_up_and_survive_being_written_out(phased, tmp_path):
    recipe = load_recipe(phased)
    last = recipe.in_phase(2)
    settings = last.learner.settings
    assert (settings.net.width, settings.search.simulations, settings.fit.rate) == (32, 6, 0.0001)
    assert last == recipe.in_phase(1).in_phase(2) == recipe.in_phase(9) == last.in_phase(0)
    for each in (recipe, recipe.in_phase(1)):
        (tmp_path / "again.toml").write_text(annotated_toml(each))
        assert load_recipe(str(tmp_path / "again.toml")) == each


def test_a_setting_of_the_user_holds_in_inherited_phases(phased):
    settings = load_recipe(phased, ["learner.net.width=8"]).in_phase(2).learner.settings
    assert (settings.net.width, settings.search.simulations) == (8, 6)
    assert (
        load_recipe(phased, ["phases.wider.learner.net.width=48"])
        .in_phase(1)
        .learner.settings.net.width
        == 48
    )
    assert not load_recipe(phased, ["phases={}"]).phases
    assert not load_recipe(phased, ["learner.name=ppo"]).phases


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("phases.wider.learner.net.width=8", "phases.wider: .*width was 16, now 8"),
        ("phases.last.learner.net.bins=5", "phases.last: .*bins"),
        ("phases.last.learner.net.widht=5", "phases.last: .*Did you mean learner.net.width"),
        ("phases.last.game.size=5", "cannot change game.size"),
        ("phases.last.learner.name=ppo", "cannot change learner.name"),
        ("phases.last.from_steps=-1", "must be at least 0"),
        ("phases.last=3", "phases.last must be a table"),
        ("phases=3", "phases must be a table"),
    ],
)
def test_a_bad_phase_is_refused_before_any_training(phased, setting, message):
    with pytest.raises(InputError, match=message):
        load_recipe(phased, [setting])


def test_stuck_takes_both_enough_tests_and_twice_the_steps_and_starts_the_next_phase(phased):
    recipe = load_recipe(phased, ["plateau.tests=3"])
    plateau = Plateau().after_test(recipe, 1000, gained=True)
    for steps in (1100, 1200, 1300, 1999):
        plateau = plateau.after_test(recipe, steps, gained=False)
        assert next_recipe(recipe, "", steps, plateau).phase == 0
    assert not Plateau().after_test(recipe, 10, True).after_test(recipe, 5000, False).stuck
    stuck = plateau.after_test(recipe, 2000, gained=False)
    assert next_recipe(recipe, "", 2000, stuck).phase == 1
    assert next_recipe(recipe, "wider", 2100, stuck).phase == 1
    assert next_recipe(recipe, "", 1500, stuck).phase == 0, "a rollback gets a new chance"
    assert next_recipe(load_recipe(phased, ["learner.fit.rate=0.1"]), "", 2000, stuck).phase == 0
    assert not stuck.after_test(recipe, 2100, gained=True).stuck
    assert next_recipe(recipe, "", 10_000, Plateau()).phase == 1


def test_a_model_keeps_its_phase_when_others_are_added_or_removed(phased):
    recipe = load_recipe(phased, ["phases.first.from_steps=10", "phases.huge.from_steps=1e9"])
    assert list(recipe.phases) == ["first", "wider", "huge", "last"]
    for name, steps, resumed in [("wider", 2e4, "wider"), ("gone", 2e4, "wider"), ("gone", 5, "")]:
        assert next_recipe(recipe, name, steps, Plateau()).phase_name == resumed


def test_an_inherited_phase_for_a_stuck_model_is_not_begun_by_one_of_the_user():
    recipe = load_recipe("connect4", ["phases.own.learner.fit.rate=0", "phases.own.from_steps=9"])
    later = next_recipe(recipe, "", 10**9, Plateau()).learner.settings
    assert (later.fit.rate, later.net) == (0, recipe.learner.settings.net)


def answers(algorithm, exported):
    """Probabilities at the decisions of some random games."""
    game, policy, found = algorithm.game, algorithm.policy(exported, "cpu"), []

    def keep(view: View):
        found.append(policy.probabilities(view))
        return {}

    random = game.baseline(game.reference_baseline)
    list(play_lineups(game, [random], np.zeros((1, 2), np.int64), 32, 0, keep))
    return np.concatenate(found)


@pytest.mark.parametrize("has_checkpoint", [True, False])
@pytest.mark.parametrize(
    ("name", "small", "larger", "ticks"),
    [
        (
            "tictactoe",
            [*SMALL_MUZERO, "learner.test_search.simulations=0", "learner.search.simulations=12"],
            [
                "learner.net.width=24",
                "learner.net.representation_blocks=3",
                "learner.replay.positions=9000",
            ],
            12,
        ),
        ("kuhn", SMALL, ["learner.net.joint_layers=[160, 160]"], 30),
        (
            "tictactoe",
            ["learner.name=ppo", "learner.fit.rate=0.01"],
            ["learner.net.layers=[80, 80, 80]"],
            10,
        ),
    ],
)
def test_a_larger_net_takes_over_what_the_smaller_one_knew(
    name, small, larger, ticks, has_checkpoint
):
    before, after = (load_recipe(name, each) for each in (small, small + larger))
    assert after.changes_since(before, only_fixed=True) and not after.refused_since(before)
    assert before.refused_since(after)
    old, new = before.make_algorithm(), after.make_algorithm()
    earlier, learner = old.learner(0, "cpu"), new.learner(1, "cpu")
    run_ticks(old, earlier, range(ticks), 1000)
    exported = earlier.export()
    if not has_checkpoint:
        (earlier := old.learner(0, "cpu")).adopt(exported, ticks)
    known = answers(old, exported)
    at_first = np.abs(answers(new, learner.export()) - known).mean()
    actor, seeds = old.actor(), itertools.count()
    learner.catch_up(
        earlier, lambda: actor.collect(Weights(0, earlier.weights()), 1000, next(seeds)), 8, 0
    )
    assert np.abs(answers(new, learner.export()) - known).mean() < at_first / 2
    new.learner(2, "cpu").load_state_dict(learner.state_dict())
    assert np.isfinite(list(run_ticks(new, learner, range(ticks, ticks + 2), 1000).values())).all()


def test_a_learner_that_cannot_catch_up_keeps_its_net():
    before = load_recipe("cartpole-dqn")
    assert load_recipe("cartpole-dqn", ["learner.net.layers=[512, 512]"]).refused_since(before)


def test_a_larger_router_keeps_its_teachers_tours():
    small = ["learner.net.width=16", "learner.net.layers=1", "game.points=[10, 12]"]
    old, new = (
        load_recipe("mtsp", small + more).make_algorithm()
        for more in ([], ["learner.net.width=24", "learner.net.layers=2"])
    )
    earlier, learner = old.learner(0, "cpu"), new.learner(1, "cpu")
    run_ticks(old, earlier, range(30), 4000)
    judge = make_judge("mtsp", "greedy", instances="fresh")

    def length(algorithm, trained):
        return judge.sample(algorithm.policy(trained.export(), "cpu"), 64, 0).mean()

    known, at_first = length(old, earlier), length(new, learner)
    actor, seeds, weights = old.actor(), itertools.count(), Weights(0, earlier.weights())
    learner.catch_up(earlier, lambda: actor.collect(weights, 4000, next(seeds)), 30, 0)
    assert length(new, learner) - known < (at_first - known) / 2


def test_a_picked_recipe_goes_on_from_its_last_phase(tmp_path):
    phases = "phases.a.learner.net.width = 300\nphases.b.learner.net.width = 400"
    (path := tmp_path / "picked.toml").write_text(f'game.name = "tictactoe"\n{phases}')
    grown = load_recipe(str(path)).in_phase(2)
    assert load_recipe(str(path), earlier=grown).in_phase(2).learner == grown.learner


def test_a_picked_recipe_applies_its_phases_over_its_own_settings_in_every_run(tmp_path):
    (path := tmp_path / "picked.toml").write_text(
        'game.name = "tictactoe"\nlearner.net.width = 64\n'
        "[phases.a]\nlearner.net.width = 200\nself_play.ticks_per_round = 7"
    )
    grown = load_recipe(str(path)).in_phase(1)
    assert load_recipe(str(path), earlier=grown).resumed("a", 0) == grown
    edited = load_recipe(str(path), ["phases.a.learner.net.width=300"], grown)
    assert edited.resumed("a", 0).learner.settings.net.width == 300
