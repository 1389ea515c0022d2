import numpy as np
import pytest
import torch
from helpers import algorithm_of, assert_same_arrays, broken_rules, own_game, run_ticks
from hypothesis import given
from hypothesis import strategies as st
from torch.distributions import Categorical

from sparring.core.errors import InputError
from sparring.core.learner import Opponent, Weights
from sparring.core.matches import returns
from sparring.core.trajectory_records import FORCED
from sparring.judges import league
from sparring.learners.ppo.learner import categorical
from sparring.learning import losses
from sparring.recipes.files import load_recipe

QUICK = {"fit": {"rate": 0.01, "batch": 128}, "net": {"layers": [32]}}
REPLAYING = QUICK | {"replay": {"warm_up": 1, "updates_per_step": 0.05}}
RECURRENT = {"net": {"layers": [16], "recurrent_units": 16, "shared": True}}


def trained(algorithm, ticks, steps=256, player=None):
    learner = algorithm.learner(0, "cpu")
    run_ticks(player or algorithm, learner, ticks, steps)
    return returns(algorithm.game, algorithm.policy(learner.export(), "cpu"), 200, 1).mean()


def log_probs(learner, trajectories, teams):
    rollout, _ = learner.rollout(trajectories, teams)
    return learner.evaluate((rollout, trajectories.lengths)).log_probs.detach()


def learned_a_little(game, **settings):
    algorithm = algorithm_of(game, "ppo", **QUICK | settings)
    learner = algorithm.learner(0, "cpu")
    run_ticks(algorithm, learner, range(2), 500)
    batch = algorithm.actor().collect(Weights(2, learner.weights()), 900, 2)
    return learner, *algorithm.records.read_learners([batch.records])


@pytest.mark.parametrize(
    ("game", "settings"),
    [
        ("lanes", RECURRENT),
        (own_game("Aim"), {"net": {"normalise": True}}),
        ({"name": "gymnasium", "id": "CartPole-v1"}, RECURRENT),
    ],
)
def test_the_learner_finds_the_probabilities_that_were_recorded_when_acting(game, settings):
    learner, trajectories, teams = learned_a_little(game, **settings)
    logs = log_probs(learner, trajectories, teams)
    np.testing.assert_allclose(logs, trajectories.log_probabilities, atol=1e-4)


def test_only_the_heads_that_were_used_count():
    learner, trajectories, teams = learned_a_little("lanes")
    rollout, _ = learner.rollout(trajectories, teams)
    logs = learner.evaluate((rollout, None)).log_probs
    logits = learner._net(rollout.observations, rollout.teams, None)[0] + rollout.logit_mask
    heads = logits.split([3, 4, 7], dim=1)
    kind, way, target = (
        Categorical(logits=h).log_prob(a) for h, a in zip(heads, rollout.actions.T, strict=True)
    )
    chosen = rollout.actions[:, 0]
    assert set(chosen.tolist()) == {0, 1, 2}
    torch.testing.assert_close(logs, kind + way * (chosen == 1) + target * (chosen == 2))


@pytest.mark.filterwarnings("ignore")
def test_the_clipped_loss_equals_torchrls():
    from tensordict import TensorDict
    from tensordict.nn import TensorDictModule
    from torchrl import modules, objectives

    rng = torch.Generator().manual_seed(0)
    logits, advantages = torch.randn(200, 4, generator=rng), torch.randn(200, generator=rng)
    actions, acted = torch.arange(200) % 4, torch.rand(200, generator=rng).log()
    net = TensorDictModule(torch.nn.Identity(), ["observation"], ["logits"])
    actor = modules.ProbabilisticActor(
        net, ["logits"], distribution_class=Categorical, return_log_prob=True
    )
    rows = TensorDict(observation=logits, action=actions, action_log_prob=acted, batch_size=[200])
    theirs = objectives.ClipPPOLoss(actor, None, critic_coeff=None)(
        rows.set("advantage", advantages[:, None])
    )
    spec = algorithm_of("cartpole", "ppo").spec
    logs, entropy = categorical(spec, logits, actions[:, None], None)
    torch.testing.assert_close(
        losses.clipped_loss(logs - acted, advantages, 0.2), theirs["loss_objective"]
    )
    torch.testing.assert_close(entropy, theirs["entropy"])


def test_stale_games_are_weighed_by_their_recorded_probabilities():
    learner, trajectories, teams = learned_a_little("cartpole")
    rollout, _ = learner.rollout(trajectories, teams)
    gains = rollout._replace(advantages=torch.ones(len(rollout.actions)))
    assert learner.loss(gains.minibatch())[2]["policy"].item() == pytest.approx(-1, abs=1e-4)
    stale = gains._replace(old_log_probs=gains.old_log_probs + np.log(2))
    assert learner.loss(stale.minibatch())[2]["policy"].item() == pytest.approx(-0.5, abs=1e-4)


def test_only_a_net_with_memory_recalls():
    game = own_game("Recall")
    assert trained(algorithm_of(game, "ppo", **QUICK | RECURRENT), range(14)) > 0.95
    assert trained(algorithm_of(game, "ppo", **QUICK), range(14)) < 0.65


def test_convolutions_learn_from_pixels_with_two_heads():
    """With only one head right, the most is 0.83."""
    settings = {"fit": {"rate": 0.002, "batch": 64}, "net": {"channels": [8], "shared": True}}
    assert trained(algorithm_of(own_game("Spot"), "ppo", **settings), range(20)) > 0.88


@pytest.mark.parametrize("name", ["ppo", "a2c", "reinforce", "sac", "td3", "ddpg", "redq"])
def test_continuous_actions_find_the_mark(name):
    """Throwing at the middle scores -1."""
    on_policy = name in ("ppo", "a2c", "reinforce")
    algorithm = algorithm_of(own_game("Aim"), name, **QUICK if on_policy else REPLAYING)
    assert trained(algorithm, range(25 if on_policy else 8)) > -0.4


@pytest.mark.parametrize("name", ["cql", "iql"])
def test_offline_learners_improve_on_the_random_play_that_they_are_shown(name):
    at_random = algorithm_of(own_game("Aim"), "sac", net={"layers": [32]}, random_ticks=99)
    algorithm = algorithm_of(own_game("Aim"), name, **REPLAYING)
    assert trained(algorithm, range(8), player=at_random) > -0.4


def test_dqn_carries_a_late_reward_back():
    settings = QUICK | {"replay": {"warm_up": 1, "priority": 0.5, "updates_per_step": 0.1}}
    game = {"name": own_game("Recall"), "frames": 4}
    algorithm = algorithm_of(
        game, "dqn", **settings, td_steps=2, discount=0.5, target_every=10, epsilon={"half_life": 1}
    )
    learner = algorithm.learner(0, "cpu")
    run_ticks(algorithm, learner, range(12), 256)
    first = torch.tensor([[0.0] * 6 + [1, 0]])
    advantages, value = learner._net(first, torch.zeros(1), None)
    assert (advantages - advantages.mean() + value).max().item() == pytest.approx(0.125, abs=0.04)
    assert returns(algorithm.game, algorithm.policy(learner.export(), "cpu"), 50, 0).mean() == 1


def test_ppo_with_a_magnet_nears_kuhns_equilibrium():
    """Uniform play can be exploited for 0.46."""
    recipe = load_recipe("leduc-ppo", ["game.name=kuhn"])
    learner = (algorithm := recipe.make_algorithm()).learner(0, "cpu")
    run_ticks(algorithm, learner, range(200), 4000)
    judge = recipe.make_judge(recipe.judges["exploitability"][1])
    assert judge.sample(algorithm.policy(learner.export(), "cpu"), 1, 0) < 0.1


@pytest.mark.parametrize(
    ("game", "name", "settings"),
    [
        ("lanes", "ppo", RECURRENT),
        ("cartpole", "dqn", {"replay": {"warm_up": 1, "priority": 0.5}, "target_every": 5}),
        ("holdem", "poker-ppo", {"magnet": {"average": 0.5}}),
        *(
            (own_game("Aim"), name, REPLAYING)
            for name in ("sac", "td3", "ddpg", "redq", "cql", "iql")
        ),
    ],
)
def test_a_restored_learner_goes_on_as_the_saved_one(game, name, settings):
    # Throws end their games, so only a game that goes on shows that targets are restored.
    if game == own_game("Aim"):
        game = {"name": "gymnasium", "id": "Pendulum-v1", "max_steps": 10}
    algorithm = player = algorithm_of(game, name, **settings)
    if name in ("cql", "iql"):
        player = algorithm_of(game, "sac", **settings)
    saved, restored, adopting = (algorithm.learner(seed, "cpu") for seed in range(3))
    run_ticks(player, saved, range(2), 50)
    restored.load_state_dict({key: array.copy() for key, array in saved.state_dict().items()})
    adopting.adopt(saved.export(), 2)
    assert_same_arrays(adopting.export(), saved.export())
    for learner in (saved, restored):
        run_ticks(player, learner, range(2, 4), 50)
    assert_same_arrays(restored.state_dict(), saved.state_dict())


def test_league_games_are_against_unchanging_opponents_and_teach_only_the_learners_side():
    algorithm = algorithm_of("lanes", "ppo", **QUICK)
    learner, actor = algorithm.learner(0, "cpu"), algorithm.actor()
    frozen = learner.export()
    kept = {name: array.copy() for name, array in frozen.items()}
    run_ticks(algorithm, learner, range(3), 1000)
    assert_same_arrays(frozen, kept)
    weights = Weights(3, learner.weights(), (Opponent(7, frozen, 0.6), Opponent(9, frozen, 0)))
    records = actor.collect(weights, 15_000, 0).records
    opponents = records["opponent"].to_numpy()
    assert set(opponents) == {0, 7}
    assert (opponents == 7).mean() == pytest.approx(0.6, abs=0.1)
    trajectories, teams = algorithm.records.read_learners([records])
    assert len(teams) == len(opponents) + (opponents == 0).sum()
    logs = log_probs(learner, trajectories, teams)
    np.testing.assert_allclose(logs, trajectories.log_probabilities, atol=1e-4)


def test_exploring_starts_are_random_first_moves_of_half_of_the_learners_teams():
    algorithm = algorithm_of("lanes", "ppo", exploring_starts=4)
    waiting = algorithm.learner(0, "cpu")
    waiting._net.head.bias.data[0] = 50
    weights = Weights(0, waiting.weights(), (Opponent(7, waiting.export(), 0.5),))
    records = algorithm.actor().collect(weights, 40_000, 0).records
    assert not broken_rules(algorithm.records, records)
    everyone, (own, _) = algorithm.records.read(records), algorithm.records.read_learners([records])
    # Nobody wins early by waiting.
    forced = (own.log_probabilities == FORCED).reshape(-1, 48)
    assert forced.sum() == (everyone.log_probabilities == FORCED).sum()
    assert (forced[:, :-1] >= forced[:, 1:]).all()
    shares = np.bincount(forced.sum(axis=1)) / len(forced)
    assert shares == pytest.approx([1 / 2, 1 / 8, 1 / 8, 1 / 8, 1 / 8], abs=0.06)
    moved = own.actions[:, 0].reshape(-1, 48) != 0
    assert not moved[~forced].any()
    assert moved[forced].mean() == pytest.approx(0.5, abs=0.07)


def test_an_exploring_start_is_shorter_than_a_game():
    with pytest.raises(InputError, match="must be under 9, the most steps in a game of tictactoe"):
        algorithm_of("tictactoe", "ppo", exploring_starts=9)


def test_an_exploring_start_is_remembered_and_teaches_neither_policy_nor_critic():
    learner, trajectories, teams = learned_a_little("lanes", exploring_starts=8, **RECURRENT)
    rollout, _ = learner.rollout(trajectories, teams)
    _, ratios, _ = learner.loss(rollout.minibatch(trajectories.lengths))
    np.testing.assert_allclose(ratios.detach(), 0, atol=1e-4)
    values = learner._net(rollout.observations, rollout.teams, trajectories.lengths)[1]
    forced = rollout.old_log_probs == FORCED
    assert forced.any()
    assert torch.equal(rollout.advantages == 0, forced)
    torch.testing.assert_close(rollout.value_targets[forced], values[forced], atol=1e-4, rtol=0)


def test_ratings_follow_elo_and_losses_draw_more_games():
    ratings = np.array([0.0, 100, 300])
    scores = 1 / (1 + 10 ** ((ratings - 250) / 400))
    assert league.rating_of(scores, ratings, 10**6) == pytest.approx(250, abs=0.1)
    assert 300 < league.rating_of(np.ones(3), ratings, 100) < 1500
    assert league.shares(np.array([0.75, 0.5, 0.25]), 2) == pytest.approx(np.array([1, 4, 9]) / 14)


@given(st.integers(2, 8), st.integers(1, 80))
def test_a_league_keeps_its_first_and_its_newest(size, newest):
    members = []
    for version in range(1, newest + 1):
        members = league.thinned([*members, version], size)
    assert (len(members), members[0], members[-1]) == (min(size, newest), 1, newest)


@pytest.mark.parametrize(
    ("recipe", "setting", "cause"),
    [
        ("cartpole-ppo", "league.size=2", "cartpole has one team"),
        ("leduc", "league.size=2", "nfsp plays only itself"),
        ("cartpole-ppo", "self_play.dataset=old", "ppo is on-policy"),
        ("pendulum-sac", "learner.net.recurrent_units=8", "has no memory"),
    ],
)
def test_settings_that_cannot_work_are_refused(recipe, setting, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe(recipe, [setting])
