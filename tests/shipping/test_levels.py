import json

import numpy as np
import pytest
from helpers import make_game, run_command, untrained
from hypothesis import given
from hypothesis import strategies as st

import sparring
from sparring.core.errors import InputError
from sparring.core.matches import duel
from sparring.core.policy import View
from sparring.core.weakened import softened
from sparring.registry.players import find_player, keep_levels
from sparring.runs.export import export
from sparring.runs.levels import measure_levels
from sparring.runs.scoring import play_match


@given(st.integers(0, 2**32), st.floats(0.001, 1), st.booleans())
def test_noise_keeps_a_choice_among_the_legal_moves_in_its_order(seed, noise, greedy):
    rng = np.random.default_rng(seed)
    legal = (rng.random((5, 6)) < 0.6) | np.eye(5, 6, dtype=bool)
    weights = np.float32(rng.random((5, 6)) ** 8 + 1e-9) * legal
    found = softened(weights, legal, noise, greedy)
    np.testing.assert_allclose(found.sum(axis=1), 1, rtol=1e-5)
    assert not found[~legal].any()
    assert (found[np.arange(5), weights.argmax(axis=1)] == found.max(axis=1)).all()


def test_full_noise_is_random_play_even_for_a_policy_with_a_memory():
    lanes, board = make_game("lanes"), make_game("tictactoe")
    blundering = lanes.weaken(lanes.baseline("scripted"), 1.0)
    assert not duel(lanes, blundering, lanes.baseline("random"), 16, 0).any()
    tempered = board.weaken(untrained("tictactoe"), 1.0)
    found = tempered.probabilities(View.acting(board.read_position("5")))
    np.testing.assert_allclose(found[0], (np.arange(9) != 4) / 8, atol=1e-6)


@pytest.mark.slow
def test_levels_are_evenly_spaced_in_other_games_and_are_kept_by_an_export(
    bundle_of, tmp_path, monkeypatch
):
    monkeypatch.setattr("sparring.runs.scoring._FEW_CHUNKS", 10**6)
    small = ["learner.net.width=32", "learner.net.representation_blocks=1", "learner.fit.batch=256"]
    folder = str(
        bundle_of(
            "connect4-alphazero", *small, "learner.test_search.simulations=16", ticks=6, steps=1500
        )
    )
    with pytest.raises(InputError, match="no levels yet"):
        sparring.load(folder, level=1)
    keep_levels(
        folder, player := find_player(folder), levels := measure_levels(player, 600, None, 0)
    )
    count = len(levels.levels)
    assert count >= 3 and levels.levels[0].noise == 1
    for level in range(2, count + 1):
        match = play_match(find_player(folder, level), find_player(folder, level - 1), 600, seed=99)
        assert 0.62 < (1 + match["mean"]) / 2 < 0.88
    assert sparring.load(folder, level=count).policy("44") == sparring.load(folder).policy("44")
    with pytest.raises(InputError, match=f"levels 1 to {count}"):
        sparring.load(folder, level=count + 1)

    export(folder, tmp_path, True, 2, [])
    assert sparring.load(tmp_path).policy("44") == sparring.load(folder, level=2).policy("44")
    assert sparring.load(tmp_path, level=count).policy("44") == sparring.load(folder).policy("44")
    assert (
        json.loads(run_command("play", tmp_path, "--level", "1", "--json", typed="q\n"))["games"]
        == 0
    )


def test_a_game_without_rivals_has_no_levels(bundle_of):
    with pytest.raises(InputError, match="rivals"):
        measure_levels(find_player(str(bundle_of("cartpole-ppo", ticks=0))), 10, None, 0)
