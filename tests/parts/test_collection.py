import gymnasium
import numpy as np
import pytest
from helpers import assert_same_arrays

from sparring import InputError, parts


def lean(observations, legal):
    return (observations[:, -2] > 0).astype(int)


def cartpoles(copies=3, **more):
    return parts.environments("gymnasium", copies, id="CartPole-v1", **more)


def collected(envs, steps=120):
    with envs:
        return parts.Collector(envs, lean, steps).collect()


def test_steps_are_those_of_the_environment_itself():
    batch, peer = collected(cartpoles()), gymnasium.make("CartPole-v1").unwrapped
    assert batch["terminated"].sum() > 3
    for at in np.ndindex(3, 120):
        peer.reset()
        peer.state = batch["observation"][at].astype(float)
        following, _, ended, *_ = peer.step(int(batch["action"][at]))
        assert batch["next_observation"][at] == pytest.approx(following, abs=1e-5)
        assert batch["terminated"][at] == ended
    going = ~batch["terminated"][:, :-1]
    np.testing.assert_array_equal(np.diff(batch["episode"]) == 0, going)
    assert (batch["observation"][:, 1:] == batch["next_observation"][:, :-1])[going].all()


def test_neither_chunks_nor_processes_change_the_steps():
    whole, collector = collected(cartpoles()), parts.Collector(cartpoles(), lean, 40)
    chunks = [collector.collect() for _ in range(3)]
    assert_same_arrays(whole, {k: np.concatenate([c[k] for c in chunks], axis=1) for k in whole})
    assert_same_arrays(whole, collected(cartpoles(processes=2)))


def test_a_limit_truncates_and_rewards_are_scaled():
    batch = collected(parts.ScaleRewards(parts.LimitSteps(cartpoles(), 5), 0.25), 12)
    assert [np.flatnonzero(row).tolist() for row in batch["truncated"]] == [[4, 9]] * 3
    assert not batch["terminated"].any()
    assert (batch["reward"] == 0.25).all()


def test_stacked_frames_begin_empty_in_each_episode():
    plain, stacked = collected(cartpoles()), collected(parts.StackFrames(cartpoles(), 2))
    np.testing.assert_array_equal(stacked["observation"][..., 4:], plain["observation"])
    np.testing.assert_array_equal(stacked["next_observation"][..., :4], plain["observation"])
    earlier = plain["observation"][:, :-1] * ~plain["terminated"][:, :-1, None]
    np.testing.assert_array_equal(stacked["observation"][:, 1:, :4], earlier)


def test_normalising_knows_the_mean_and_spread_of_what_it_saw():
    def left(observations, legal):
        return np.zeros(3, int)

    raw = parts.Collector(cartpoles(), left, 201).collect()["observation"].reshape(-1, 4)
    collector = parts.Collector(envs := parts.Normalise(cartpoles()), left, 200)
    late = collector.collect()["observation"][:, 100:]
    assert (envs.mean, envs.variance) == (
        pytest.approx(raw.mean(0), rel=1e-4),
        pytest.approx(raw.var(0), rel=1e-4),
    )
    assert late.std(axis=(0, 1)) == pytest.approx(np.ones(4), abs=0.2)


@pytest.mark.parametrize("action", [2, -1, 0.5, np.nan])
def test_an_illegal_action_is_refused(action):
    collector = parts.Collector(parts.environments("cartpole"), lambda *_: np.array([action]), 1)
    with pytest.raises(InputError, match="not legal"):
        collector.collect()
