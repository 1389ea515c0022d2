import functools
import json

import numpy as np
import pytest
import torch
from helpers import SMALL_MUZERO, make_game, untrained

from sparring.core.arrays import sample_rows
from sparring.core.errors import InputError
from sparring.core.matches import duel
from sparring.core.policy import View
from sparring.learners.muzero.patterns import PatternTables
from sparring.recipes.files import load_recipe

GAME, CONNECT4 = make_game("othello"), make_game("connect4")


def positions_with(empties, count, seed=0, game=GAME):
    rng, positions = np.random.default_rng(seed), game.start(np.arange(count))
    found = []
    while len(positions):
        moves = sample_rows(np.float32(game.legal(positions)), rng.random(len(positions)))
        positions, _, ended = game.advance(positions, moves)
        there = game.moves_left(positions) == empties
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


@pytest.mark.parametrize("empties", [1, 2, 6])
def test_othellos_solver_discounts_an_outcome_for_each_square_that_is_filled_later(empties):
    positions = positions_with(empties, 20)
    expected = np.array([minimax(*each.tolist()) for each in positions]) * 0.5 ** (empties - 1)
    np.testing.assert_array_equal(GAME.solve(positions, 0.5), expected)


@functools.cache
def discounted_minimax(cells):
    position, values = np.int8([cells]), np.full(7, np.nan)
    for move in np.flatnonzero(CONNECT4.legal(position)):
        after, reward, ended = CONNECT4.advance(position, np.array([move]))
        later = 0 if ended[0] else np.nanmax(discounted_minimax(tuple(after[0])))
        values[move] = reward[0] - 0.5 * later
    return values


@pytest.mark.parametrize("empties", [1, 2, 3, 4, 9])
def test_connect_fours_solver_finds_the_moves_and_values_that_plain_minimax_does(empties):
    positions = positions_with(empties, 10_000, game=CONNECT4)[:60]
    values = np.array([discounted_minimax(tuple(each)) for each in positions])
    expected = np.where(values == np.nanmax(values, axis=1, keepdims=True), values, np.nan)
    np.testing.assert_array_equal(CONNECT4.solve(positions, 0.5), expected)
    assert len(set(np.nanmax(expected, axis=1))) > min(empties - 1, 3)


def test_an_untrained_net_plays_ponss_best_moves_where_connect_four_is_solved(reference_path):
    policy = untrained("connect4-alphazero", *SMALL_MUZERO, "learner.test_search.endgame=26")
    lines = reference_path("connect4", "positions.jsonl").read_text().splitlines()
    entries = [entry for entry in map(json.loads, lines) if len(entry["moves"]) >= 42 - 26]
    answers = make_game("connect4-alphazero").ask_all(policy, [each["moves"] for each in entries])
    assert len(entries) > 100
    for entry, answer in zip(entries, answers, strict=True):
        best = [n for n, score in enumerate(entry["move_scores"], 1) if score == entry["score"]]
        assert [int(move) for move, weight in answer.items() if weight] == best


@pytest.mark.parametrize(
    ("setting", "endgame", "patterns"),
    [
        ("learner.net.width=32", True, True),
        ("game.name=gomoku", False, False),
        ("game.name=othello", False, False),
        ("learner.model=learned", False, True),
        ("learner.net.kind=resnet", True, False),
    ],
)
def test_endgames_and_patterns_are_inherited_only_where_they_apply(setting, endgame, patterns):
    name = "connect4-alphazero" if setting.endswith("othello") else "othello"
    flags = [setting, "judges.ladder.opponents=['random']", "judges.ladder.ratings=[0]"]
    settings = load_recipe(name, flags).make_algorithm().settings
    assert bool(settings.search.endgame) == bool(settings.test_search.endgame) == endgame
    assert bool(settings.net.patterns) == patterns


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [
        ("othello", 21, "at most 20 in othello"),
        ("connect4-alphazero", 31, "at most 30 in connect4"),
        ("connect4", 5, "is for AlphaZero"),
        ("gomoku", 5, "is for AlphaZero on Othello or Connect Four"),
    ],
)
def test_an_endgame_that_cannot_be_solved_is_refused(name, cells, cause):
    with pytest.raises(InputError, match=cause):
        load_recipe(name, [f"learner.test_search.endgame={cells}"]).make_algorithm()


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
