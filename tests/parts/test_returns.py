import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sparring import InputError, parts

RATES = {"discount": 0.9, "trace": 0.8}


def random_steps(seed, *shape):
    rng = np.random.default_rng(seed)
    terminated, truncated = rng.random((2, *shape)) < 0.12
    return *rng.normal(size=(3, *shape)).astype(np.float32), terminated, truncated


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("shape", [(1, 1), (3, 40), (2, 3, 17)])
def test_returns_equal_torchrls(shape):
    from torchrl.objectives.value import functional as peer

    rewards, values, following, terminated, truncated = map(torch.tensor, random_steps(0, *shape))
    endings = terminated, truncated
    theirs = [each[..., None] for each in (following, rewards, terminated | truncated, terminated)]
    pairs = [
        (
            parts.td0(rewards, following, terminated, discount=0.9),
            peer.td0_return_estimate(0.9, *theirs[:2], theirs[3]),
        ),
        (
            parts.td1(rewards, following, *endings, discount=0.9),
            peer.td1_return_estimate(0.9, *theirs),
        ),
        (
            parts.td_lambda(rewards, following, *endings, **RATES),
            peer.td_lambda_return_estimate(0.9, 0.8, *theirs),
        ),
        (
            parts.gae(rewards, values, following, *endings, **RATES),
            peer.generalized_advantage_estimate(0.9, 0.8, values[..., None], *theirs)[0],
        ),
    ]
    for ours, expected in pairs:
        torch.testing.assert_close(ours, expected[..., 0], atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize(("ended", "target"), [(False, 1.9), (True, 1.0)])
def test_truncation_bootstraps_and_the_next_episode_stays_out(ended, target):
    rewards, following, endings = [1, 100], [1, 100], ([ended, False], [not ended, False])
    assert parts.td1(rewards, following, *endings, discount=0.9)[0] == pytest.approx(target)
    assert parts.td_lambda(rewards, following, *endings, **RATES)[0] == pytest.approx(target)
    assert parts.gae(rewards, [0, 0], following, *endings, **RATES)[0] == pytest.approx(target)


def test_the_value_after_an_end_is_never_read():
    assert parts.gae([1], [0], [np.nan], [True], [False], **RATES) == [1]
    assert parts.td0([1], [np.inf], [True], discount=0.9) == [1]


@given(st.integers(0, 1000))
def test_strides_change_nothing(seed):
    strided = [each.T[::2, ::-1] for each in random_steps(seed, 9, 6)]
    expected = parts.gae(*(each.copy() for each in strided), **RATES)
    np.testing.assert_array_equal(parts.gae(*strided, **RATES), expected)


def test_bad_arguments_are_named():
    with pytest.raises(InputError, match=r"rewards \(2,\), next_values \(2, 1\)"):
        parts.td0([1, 1], [[1], [1]], [0, 0], discount=0.9)
    with pytest.raises(InputError, match="discount must be from 0 to 1"):
        parts.td0([1], [1], [0], discount=np.nan)


@pytest.mark.parametrize("size", [1, 2, 4])
def test_multi_step_by_hand(size):
    stream, rewards = parts.MultiStep(3, 0.5), np.arange(1.0, 5).repeat(2)[::2]
    steps = {"reward": rewards, "terminated": rewards == 4, "truncated": np.zeros(4, bool)}
    found = [
        stream.add({k: v[at : at + size] for k, v in steps.items()}) for at in range(0, 4, size)
    ]
    assert np.concatenate([each["reward"] for each in found]).tolist() == [2.75, 4.5, 5, 4]
    assert np.concatenate([each["discount"] for each in found]).tolist() == [0.125, 0, 0, 0]


@given(st.integers(0, 1000), st.integers(1, 5), st.sets(st.integers(0, 20)))
def test_multi_step_in_any_chunks_equals_its_definition(seed, window, cuts):
    rewards, _, _, terminated, truncated = random_steps(seed, 3, 20)
    names = np.arange(60).reshape(3, 20)
    steps = {"reward": rewards, "terminated": terminated, "truncated": truncated}
    steps |= {"name": names, "next_name": names + 1}
    stream, edges = parts.MultiStep(window, 0.9), [0, *sorted(cuts), 20]
    chunks = (slice(*edges[at : at + 2]) for at in range(len(edges) - 1))
    found = [
        *(stream.add({k: v[:, at] for k, v in steps.items()}) for at in chunks),
        stream.flush(),
    ]
    found = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
    assert sorted(found["name"]) == list(range(60))
    for at, name in enumerate(found["name"]):
        copy, first = divmod(name, 20)
        last = first
        while last < min(first + window, 20) - 1 and not (terminated | truncated)[copy, last]:
            last += 1
        total = sum(0.9 ** (k - first) * rewards[copy, k] for k in range(first, last + 1))
        discount = 0 if terminated[copy, last] else 0.9 ** (last - first + 1)
        assert (found["reward"][at], found["discount"][at]) == pytest.approx(
            (total, discount), abs=1e-5
        )
        assert found["next_name"][at] == names[copy, last] + 1
