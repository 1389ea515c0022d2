import subprocess
import sys

import numpy as np
import pytest
import team_member
from hypothesis import given
from hypothesis import strategies as st

from sparring import InputError
from sparring.learners.team import Team
from sparring.recipes.files import load_recipe


def test_two_learners_with_half_a_batch_each_equal_one_and_notice_a_death(tmp_path):
    alone = {name: team_member.learned(name) for name in team_member.CASES}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    first, second = (
        subprocess.Popen([sys.executable, team_member.__file__, rank, tmp_path], text=True, **pipes)
        for rank in "01"
    )
    assert (second.communicate(first.stdout.readline())[1], second.returncode) == ("", 0)
    assert "Another learner has died" in first.communicate(timeout=60)[1]
    ours, theirs = (np.load(tmp_path / f"{rank}.npz") for rank in "01")
    for name, (before, after) in alone.items():
        np.testing.assert_array_equal(ours[name], theirs[name])
        assert np.linalg.norm(ours[name] - after) < 0.01 * np.linalg.norm(after - before), name


def test_a_learner_that_fails_and_lives_on_tells_the_other_why(tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = [sys.executable, team_member.__file__]
    first, second = (
        subprocess.Popen([*command, rank, tmp_path, "no room"], text=True, **pipes) for rank in "01"
    )
    with second:
        print(first.stdout.readline(), end="", file=second.stdin, flush=True)
        assert "A learner failed with MemoryError: no room" in first.communicate(timeout=60)[1]
        assert second.poll() is None


@given(st.integers(1, 200), st.integers(1, 16))
def test_every_row_counts_equally(count, size):
    weights = np.zeros(count)
    for rank in range(size):
        rows, share = Team(rank, size).portion(count)
        weights[rows] += share / (rows.stop - rows.start)
    assert weights == pytest.approx(np.full(count, 1 / count))


def test_a_learner_that_cannot_split_its_batches_says_so():
    with pytest.raises(InputError, match="dqn cannot split"):
        load_recipe("cartpole-dqn", ["compute.learners=2"])
