"""A game with no recipe, a net of the user's own, and a start from another model's weights."""

import re
from pathlib import Path

import numpy as np
import pyspiel
import pytest
from helpers import example, make_game, trained, turn_game
from open_spiel.python import policy as spiel_policy
from open_spiel.python.algorithms import exploitability

import sparring
from sparring.bundles.bundle import Bundle
from sparring.bundles.exports import Note, write_export
from sparring.core.errors import InputError
from sparring.core.policy import View
from sparring.recipes.files import anchored_override, anchored_source, load_recipe
from sparring.recipes.recipe import read_judge
from sparring.recipes.writing import annotated_toml
from sparring.registry.names import model_name
from sparring.runs.warm_start import warm_start

KUHN3, KALAH = "openspiel:kuhn_poker(players=3)", example("kalah.py:Kalah")


def exported(folder, source, *settings):
    recipe = load_recipe(source, settings)
    weights = recipe.make_algorithm().learner(1, "cpu").export()
    write_export(Bundle(recipe, weights).files, Note("old@1", 1), folder)
    return weights


@pytest.mark.parametrize(
    ("source", "name", "words", "gate"),
    [
        (KALAH, "kalah", "AlphaZero.*an MLP", "champion"),
        (example("fast_kalah.py:FastKalah"), "fast_kalah", "AlphaZero", "champion"),
        (example("pig.py:Pig(players=3)"), "pig", "AlphaZero.*chance", "champion"),
        (example("liars_dice.py:LiarsDice"), "liars_dice", "regularised PPO.*hidden", "champion"),
        (turn_game("Corner"), "corner", "ResNet.*4 x 4.*4 symmetries", "champion"),
        (turn_game("RolledAhead"), "rolled-ahead", "PPO.*draws luck", "return"),
        (KUHN3, "kuhn_poker", "regularised PPO.*NashConv", "nashconv"),
        ("gymnasium:Pendulum-v1", "pendulum-v1", "PPO", "return"),
        ("pettingzoo:classic/rps-v2", "rps-v2", "regularised PPO.*best response", "champion"),
    ],
)
def test_a_game_is_given_a_name_a_learner_and_judges(source, name, words, gate, tmp_path):
    recipe = load_recipe(source)
    assert model_name(source, None) == name
    assert re.search(words, recipe.description, re.DOTALL)
    assert [each for each, (judging, _) in recipe.judges.items() if judging.gate] == [gate]
    (tmp_path / "printed.toml").write_text(annotated_toml(recipe))
    assert load_recipe(str(tmp_path / "printed.toml")) == recipe


def test_what_a_recipe_says_stands_and_the_rest_is_picked(tmp_path):
    file = tmp_path / "mine.toml"
    file.write_text(f"[game]\nname = '{KALAH}'\n[learner.net]\nwidth = 24\n[judges.match]\n")
    recipe = load_recipe(str(file), ["learner.search.simulations=5"])
    assert (recipe.learner.settings.net.width, recipe.learner.settings.search.simulations) == (
        24,
        5,
    )
    assert recipe.learner.settings.model == "rules" and {"champion", "match"} <= set(recipe.judges)
    assert load_recipe(KALAH, earlier=recipe).learner == recipe.learner
    assert load_recipe(KALAH, ["learner.name=ppo"]).learner.settings.magnet.weight


def test_nashconv_is_that_of_openspiels_own_python():
    algorithm, policy = trained(KUHN3, 1, 500)
    judge = load_recipe(KUHN3).make_judge(read_judge("nashconv", {})[1])
    assert judge.sample(algorithm.game.baseline("random"), 1, 0) == pytest.approx([2.0625])
    truth = spiel_policy.TabularPolicy(game := pyspiel.load_game("kuhn_poker(players=3)"))
    seats = np.array([state.current_player() for state in truth.states])
    view = View.of(np.float32(truth.state_in), truth.legal_actions_mask > 0, seats)
    truth.action_probability_array[:] = policy.probabilities(view)
    assert judge.sample(policy, 1, 0) == pytest.approx(
        [exploitability.nash_conv(game, truth)], 1e-5
    )
    with pytest.raises(InputError, match="nashconv is for"):
        load_recipe("openspiel:hearts").make_judge(read_judge("nashconv", {})[1])


def test_a_learned_response_finds_nearly_what_the_exact_one_does():
    # NashConv is 0.9167 for uniform play, so a best response wins half of that over both seats.
    recipe = load_recipe("openspiel:kuhn_poker")
    judge = recipe.make_judge(read_judge("learned-response", {"steps": 10_000})[1])
    won = judge.sample(recipe.make_game().baseline("random"), 2000, 0)
    assert won.mean() == pytest.approx(0.4583, abs=0.09)


def test_a_magnet_makes_self_play_converge_where_plain_ppo_cycles():
    def nashconv(*settings):
        small = "learner.net.layers=[16]", "learner.fit.batch=128", "learner.fit.rate=0.01"
        _, policy = trained("openspiel:kuhn_poker", 80, 512, *small, *settings)
        judge = load_recipe("openspiel:kuhn_poker").make_judge(read_judge("nashconv", {})[1])
        return judge.sample(policy, 1, 0)[0]

    assert nashconv() < 0.15 < nashconv("learner.magnet.weight=0", "learner.averaging=0")


@pytest.mark.parametrize("learner", ["ppo", "muzero", "dqn"])
def test_a_recipe_can_name_its_own_module(learner, tmp_path):
    settings = f"learner.name={learner}", f"learner.net.module={turn_game('Net(width=5)')}"
    algorithm, policy = trained(turn_game("Corner"), 2, 200, *settings, "learner.fit.batch=32")
    weights = exported(tmp_path / "net", turn_game("Corner"), *settings)
    assert any(".own." in f".{name}" and each.shape == (5, 16) for name, each in weights.items())
    view = View.acting(algorithm.game.init(np.array([0])))
    alone = View.of(view.observations, view.legal, view.teams)
    # Dropout is off in play.
    assert np.array_equal(policy.probabilities(alone), policy.probabilities(alone))
    assert sparring.load(tmp_path / "net").begin().act(np.zeros(16), [5]) == 5


@pytest.mark.parametrize(
    ("name", "cause"), [("Always", "not a subclass of torch"), ("Net(depth=1)", "keyword argument")]
)
def test_a_module_that_does_not_fit_is_refused_before_training(name, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe(KALAH, [f"learner.net.module={turn_game(name)}"])


def test_a_warm_start_keeps_what_fits_and_says_so(tmp_path):
    old = exported(tmp_path / "old", turn_game("Race"))
    same = warm_start(str(tmp_path / "old"), load_recipe(turn_game("RandomStart")))
    assert "Kept all" in same.account and all((old[k] == same.weights[k]).all() for k in old)
    longer = warm_start(str(tmp_path / "old"), load_recipe(turn_game("Race(goal=9)")))
    assert "stem.weight (128 x 9 before, now 128 x 12)" in longer.account
    assert (longer.weights["heads.weight"] == old["heads.weight"]).all()
    with pytest.raises(InputError, match="It has the learner muzero"):
        warm_start(str(tmp_path / "old"), load_recipe(KUHN3))
    with pytest.raises(InputError, match="is scripted"):
        warm_start("kuhn:uniform", load_recipe(KUHN3))


def test_a_model_needs_neither_its_old_game_to_start_another_nor_its_bots_to_play(tmp_path):
    for name in ("kalah.py", "bots.py"):
        (tmp_path / name).write_text(Path(example(name)).read_text())
    teacher = f"teacher.bot={tmp_path}/bots.py:Minimax"
    exported(tmp_path / "old", f"{tmp_path}/kalah.py:Kalah", teacher)
    (tmp_path / "bots.py").unlink()
    assert sparring.load(tmp_path / "old").begin().act(make_game(KALAH).example()) in range(6)
    (tmp_path / "kalah.py").unlink()
    assert "Kept all" in warm_start(str(tmp_path / "old"), load_recipe(KALAH)).account


@pytest.mark.parametrize(
    "override",
    [
        "teacher.bot=bots.py:Minimax(depth=2)",
        "league.bots=['mcts', 'bots.py:Minimax']",
        "judges.bot={kind='match', opponent='bots.py:Minimax'}",
        "seed=3",
    ],
)
def test_what_a_deployment_stores_means_the_same_in_another_folder(override, monkeypatch, tmp_path):
    monkeypatch.chdir(example(""))
    here = load_recipe(source := "kalah.py:Kalah(seeds=3)", [override])
    stored = anchored_source(source), [anchored_override(override)]
    monkeypatch.chdir(tmp_path)
    assert load_recipe(*stored) == here
