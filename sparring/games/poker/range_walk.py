"""A hand scored for all holdings of both players, on one board and with no hole cards dealt.

Each move that ends the hand is summed exactly. Every other counts as checked down, and one of them
is followed, by importance sampling, for how far it differs from that. Large pots are followed more
often than they occur, since they are where the variance is.
"""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.games.poker import cards, engine
from sparring.games.poker.policy import History, PokerPolicy, as_rows, play_of_all
from sparring.games.poker.solver.showdowns import mean_showdowns, rank


class _Line(NamedTuple):
    history: History
    table: engine.Table
    reach: Array  # [2, all holes]: the first policy's, and the second's


def walk_hand(
    first: PokerPolicy, second: PokerPolicy, seat: int, board: History, rng: np.random.Generator
) -> float:
    """The chips of `first`, in that seat."""
    rules, holes = first.rules, len(cards.all_holes(first.rules))
    ranking = rank(rules, np.arange(holes), cards.card_sets(np.array([board], np.int8)))

    def moves_from(line: _Line) -> list[_Line]:
        mover = int(line.table["seat"] != seat)
        policy, found = (first, second)[mover], []
        play = play_of_all(
            policy, line.history, board[: rules["board_cards"][line.table["street"]]]
        )
        for move, chances in zip(policy.menu_after(line.history).tolist(), play.T, strict=True):
            reach, history = line.reach.copy(), (*line.history, move)
            reach[mover] *= chances
            if move != engine.NO_MOVE and reach[mover].any():
                found.append(_Line(history, engine.replay(rules, as_rows(history))[0], reach))
        return found

    def weigh(lines: list[_Line]) -> tuple[Array, Array, Array]:
        """Each one's weight, its stake, and its chips if it ends or is checked down."""
        reach, tables = np.array([each.reach for each in lines]), np.array([e.table for e in lines])
        weights, results = mean_showdowns(ranking, ranking, reach[:, 1].astype(np.float32))
        masses, leads = ((reach[:, 0] * each).sum(axis=1) for each in (weights, weights * results))
        stakes = np.minimum(tables["put_in"].max(axis=1), rules["stacks"].min())
        conceded = tables["put_in"].min(axis=1) * np.where(tables["folded"] == seat, -1, 1)
        return masses, stakes, np.where(tables["folded"] < 0, stakes * leads, conceded * masses)

    unblocked = np.isin(np.arange(holes), ranking.order[0, : ranking.widths[0]])
    line = _Line((), engine.new_table(rules)[0], np.tile(np.float64(unblocked), (2, 1)))
    (mass,), _, (counted,) = weigh([line])
    weight, chips = 1 / mass, counted / mass
    while line.table["seat"] != engine.NOBODY:
        lines = []
        for each in moves_from(line):
            # The second's answers are at hand, where the first has chosen its move by them.
            answers = (
                each.table["seat"] == 1 - seat and each.table["street"] == line.table["street"]
            )
            lines += moves_from(each) if answers else [each]
        masses, stakes, values = weigh(lines)
        chips += weight * (values.sum() - counted)
        odds = np.maximum(masses, 0) * stakes * [each.table["seat"] >= 0 for each in lines]
        if not odds.any():
            break
        drawn = rng.choice(len(lines), p=odds / odds.sum())
        line, counted, weight = lines[drawn], values[drawn], weight * odds.sum() / odds[drawn]
    return float(chips)


def walk_duels(first: PokerPolicy, second: PokerPolicy, count: int, seed: int) -> Array:
    """The mean chips [count] of `first`, from both seats on one board."""
    rules, rng = first.rules, np.random.default_rng(seed)
    boards = cards.deal(rules, count, seed)[:, 2 * rules["hole_cards"] :].tolist()
    chips = [walk_hand(first, second, seat, tuple(each), rng) for each in boards for seat in (0, 1)]
    return np.reshape(chips, (count, 2)).mean(axis=1)
