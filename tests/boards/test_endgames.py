import functools

import numpy as np
import pytest
import torch
from helpers import SMALL_MUZERO, make_game, untrained

from sparring.core.arrays import sample_rows
from sparring.core.matches import duel
from sparring.core.policy import View
from sparring.learners.muzero.patterns import PatternTables

GAME = make_game("othello")


def positions_with(empties, count, seed=0):
    rng, positions = np.random.default_rng(seed), GAME.start(np.arange(count))
    found = []
    while len(positions):
        moves = sample_rows(np.float32(GAME.legal(positions)), rng.random(len(positions)))
        positions, _, ended = GAME.advance(positions, moves)
        there = GAME.moves_left(positions) == empties
        found.append(positions[there & ~ended])
        positions = positions[~there & ~ended]
    return np.concatenate(found)


@functools.cache
def minimax(mine, theirs):
    """Each move's outcome, by trying every line."""
    position = np.array([[mine, theirs]], np.uint64)
    values = np.full(65, np.nan)
    for move in np.flatnonzero(GAME.legal(position)):
        after, reward, ended = GAME.advance(position, np.array([move]))
        values[move] = reward[0] if ended[0] else -np.nanmax(minimax(*after[0].tolist()))
    return values


def test_alpha_beta_gives_each_move_the_outcome_that_plain_minimax_does():
    positions = positions_with(7, 40)
    expected = [minimax(*each.tolist()) for each in positions]
    np.testing.assert_array_equal(GAME.solve(positions), expected)
    assert {-1, 0, 1} <= set(np.ravel(expected))


def test_an_untrained_net_with_the_solver_never_gives_an_endgame_away():
    policy = untrained("othello", *SMALL_MUZERO, "learner.test_search.endgame=9")
    positions = np.concatenate([positions_with(10, 30), positions_with(9, 30)])
    order = np.random.default_rng(0).permutation(len(positions))
    positions = positions[order]
    weights = policy.probabilities(View.acting(GAME.state_at(positions)))
    outcomes = GAME.solve(positions)
    kept = outcomes[np.arange(len(positions)), weights.argmax(axis=1)] == np.nanmax(
        outcomes, axis=1
    )
    near = GAME.moves_left(positions) == 9
    assert kept[near].all() and not kept[~near].all()
    np.testing.assert_allclose(weights.sum(axis=1), 1, rtol=1e-5)


def test_deeper_alpha_beta_is_stronger():
    assert (
        duel(GAME, GAME.baseline("alpha-beta-4"), GAME.baseline("alpha-beta-1"), 30, 0).mean() > 0.4
    )


@pytest.mark.parametrize("bfloat16", [False, True])
def test_a_pattern_reads_its_cells_as_digits_in_base_three(bfloat16):
    tables, positions = PatternTables(GAME, 1), positions_with(20, 8)
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, bfloat16):
        tables.table[:, 0] = torch.arange(len(tables.table)) / 4
        indices = tables(torch.from_numpy(GAME.features(positions))).numpy()
    digits = GAME.stones(positions) % 3
    edges = [digits[:, :8], digits[:, 56:], digits[:, ::8], digits[:, 7::8]]
    for at, found in enumerate(indices[:, :4]):
        either_way = {int(e[at, ::way] @ 3 ** np.arange(8)) for e in edges for way in (1, -1)}
        assert set(found) <= either_way
    assert indices.shape[1] == 42
