import numpy as np
import pytest
import torch
from helpers import SMALL_MUZERO

from sparring.core.arrays import sample_rows
from sparring.core.learner import Weights
from sparring.recipes.files import load_recipe


def test_the_model_learns_the_rules_and_holds_them_past_its_unroll():
    quick = ["learner.replay.ratio=8", "learner.fit.batch=32", "learner.targets.unroll=2"]
    algorithm = load_recipe("connect4", [*SMALL_MUZERO, *quick]).make_algorithm()
    game, learner = algorithm.game, algorithm.learner(0, "cpu")
    learner.update([algorithm.actor().collect(Weights(0, learner.weights()), 4000, 0)], 0)
    net, rng = algorithm.policy(learner.export(), "cpu").planner.net, np.random.default_rng(0)

    positions, wins, predicted = game.start(np.zeros(500)), [], []
    with torch.no_grad():
        hidden = net.represent(torch.from_numpy(game.features(positions)))
        for _ in range(12):
            moves = sample_rows(game.legal(positions).astype("f4"), rng.random(len(positions)))
            after = game.advance(positions, moves)
            hidden = net.dynamics_step(hidden, torch.from_numpy(moves).long())
            wins.append(after.terminated)
            predicted.append(net.read(net.predict(hidden)).rewards > 0.5)
            positions, hidden = after.positions[~after.terminated], hidden[~after.terminated]
        stones = net.decode(hidden).view(-1, 42, 8)[..., :2].numpy() > 0.5
    wins, predicted = np.concatenate(wins), np.concatenate(predicted)
    assert (stones[..., 0].astype(int) - stones[..., 1] == positions).all(axis=1).mean() > 0.9
    assert wins.sum() > 30 and predicted[wins].mean() > 0.7 and predicted[~wins].mean() < 0.01


def test_a_state_stays_finite_however_deep_the_search():
    net = load_recipe("connect4", SMALL_MUZERO).make_algorithm().learner(0, "cpu")._net
    with torch.no_grad():
        net.carry.weight.fill_(1)
        hidden = net.represent(torch.ones(7, *net.feature_shape))
        for _ in range(200):
            hidden = net.dynamics_step(hidden, torch.arange(7))
        assert net.predict(hidden).isfinite().all()


@pytest.mark.parametrize("flag", ["game.name=othello", "learner.net.kind=mlp"])
def test_another_game_or_kind_of_net_drops_its_settings_but_not_those_of_a_flag(flag):
    settings = load_recipe("connect4", ["learner.net.dynamics_blocks=3", flag]).learner.settings
    net = settings.net
    assert (net.kind, net.representation_blocks, net.prediction_blocks) == ("mlp", 2, 0)
    assert (net.dynamics_blocks, net.width, settings.fit.observation_weight) == (3, 160, 0)


def test_a_model_keeps_its_kind_of_net_unless_its_user_asks_for_another(tmp_path):
    earlier = load_recipe("connect4", ["learner.net.kind=mlp", "learner.targets.unroll=3"])
    (mine := tmp_path / "mine.toml").write_text('extends = "connect4"\nlearner.fit.rate = 0.001')
    assert load_recipe("connect4", [], earlier).learner == earlier.learner
    extended = load_recipe(str(mine), [], earlier)
    assert not extended.refused_since(earlier) and extended.learner.settings.fit.rate == 0.001

    assert load_recipe("connect4", ["learner.net.kind=graph"], earlier).refused_since(earlier)
    alphazero = load_recipe("connect4-alphazero")
    assert load_recipe("connect4", [], alphazero).refused_since(alphazero)


def test_a_model_keeps_its_kind_of_net_beside_its_users_choice_of_the_rules():
    flags = ["learner.model=rules"]
    earlier = load_recipe("connect4", [*flags, "learner.net.kind=mlp"])
    assert load_recipe("connect4", flags, earlier).learner == earlier.learner
