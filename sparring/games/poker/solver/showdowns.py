"""What each holding wins from a range, without those of its holdings that share a card with it."""

from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled, reordered
from sparring.games.poker import cards
from sparring.games.poker.rules import Rules
from sparring.games.poker.solver.trees import FOLDED, GIVEN, SHOWDOWN, Tree

# So many ranges are swept at once, one to a vector lane.
_LANES = 32
_TILE = 64


class Ranking(NamedTuple):
    """Some holdings on each of several boards: the weakest first, and the blocked last."""

    order: Array  # [boards, holdings]: their places among the holdings that were given
    holes: Array  # [boards, holdings, hole cards]
    values: Array  # [boards, holdings]
    widths: Array  # [boards]: how many are not blocked


def rank(rules: Rules, holdings: Array, boards: Array) -> Ranking:
    """`holdings` are places in `all_holes`, and `boards` sets of cards."""
    values = cards.hole_values(rules, boards)[:, holdings]
    # As an unsigned number, BLOCKED is the largest.
    order = np.argsort(values.astype(np.uint32), axis=1, kind="stable")
    holes = cards.all_holes(rules)[holdings].astype(np.uint8)[order]
    widths = (values != cards.BLOCKED).sum(axis=1)
    return Ranking(order, holes, np.take_along_axis(values, order, axis=1), widths)


@compiled
def payoffs(tree: Tree, seat: int) -> tuple[Array, Array, Array, Array]:
    """The nodes at which the street ends, with the arguments of `sweep`. Where more cards come,
    that gives the weight of the range."""
    ends = np.flatnonzero((tree.seat < 0) & (tree.seat != GIVEN))
    ends = ends[np.argsort(tree.seat[ends], kind="mergesort")]
    kinds, stakes = tree.seat[ends], tree.stake[ends]
    shown = stakes * (kinds == SHOWDOWN)
    certain = np.where(kinds == FOLDED, stakes * (1 - 2 * seat), 1.0 * (kinds != SHOWDOWN))
    return tree.source[1 - seat][ends], ends, shown, certain.astype(np.float32)


def mean_showdowns(now: Ranking, run_outs: Ranking, ranges: Array) -> tuple[Array, Array]:
    """For each holding against each of `ranges` [n, holdings]: the range's weight, and the mean
    result over the run-outs, from -1 to 1."""
    leads, weights = _sum_over_boards(run_outs, ranges)
    return _sum_over_boards(now, ranges)[1], (leads / np.maximum(weights, 1e-30)).clip(-1, 1)


@compiled
def _sum_over_boards(ranking: Ranking, ranges: Array) -> tuple[Array, Array]:
    count, targets = len(ranges), np.arange(2 * len(ranges))
    shown = (targets < count).astype(np.float32)
    reach, total = np.empty_like(ranges), np.zeros((2 * count, ranges.shape[1]))
    values = np.empty(total.shape, np.float32)
    for board, width in enumerate(ranking.widths):
        order = ranking.order[board]
        for row in range(count):
            for hole in range(width):
                reach[row, hole] = ranges[row, order[hole]]
        sweep(ranking, board, reach, targets % count, targets, shown, np.float32(1) - shown, values)
        for row in range(2 * count):
            for hole in range(width):
                total[row, order[hole]] += values[row, hole]
    return total[:count], total[count:]


@reordered
def sweep(
    ranking: Ranking,
    board: int,
    reach: Array,
    sources: Array,
    targets: Array,
    shown: Array,
    certain: Array,
    values: Array,
) -> None:
    """Against each range `reach[sources]`, writes `values[targets]`: `shown` times the weight of
    the weaker holdings less that of the stronger, and `certain` times the weight of all.

    Rows are in the ranking's order. One pass keeps running sums, in all and by card.
    """
    holes, strengths, width = ranking.holes[board], ranking.values[board], ranking.widths[board]
    lanes = _LANES
    given, lead = np.zeros((width, lanes), np.float32), np.zeros((width, lanes), np.float32)
    sums, factors = np.empty((53, lanes), np.float32), np.zeros((2, lanes), np.float32)
    for begin in range(0, len(sources), lanes):
        count = min(lanes, len(sources) - begin)
        factors[0, :count] = shown[begin : begin + count]
        factors[1, :count] = certain[begin : begin + count] - factors[0, :count]
        # In tiles, which stay in the cache.
        for tile in range(0, width, _TILE):
            for lane in range(count):
                row, column = reach[sources[begin + lane], tile:width], given[tile:, lane]
                for hole in range(min(_TILE, len(row))):
                    column[hole] = row[hole]
        _sweep_lanes(holes, strengths, given, factors, bool(factors[0, :count].any()), sums, lead)
        for tile in range(0, width, _TILE):
            for lane in range(count):
                row, column = values[targets[begin + lane], tile:width], lead[tile:, lane]
                for hole in range(min(_TILE, len(row))):
                    row[hole] = column[hole]


@reordered
def _sweep_lanes(
    holes: Array,
    strengths: Array,
    given: Array,
    factors: Array,
    ranked: bool,
    sums: Array,
    lead: Array,
) -> None:
    """`sums` has a row for each card, and a last for all."""
    (width, lanes), last, start = given.shape, holes.shape[1] - 1, 0
    # A holding of two cards is taken away once for each, so it is put back.
    two = np.float32(last)
    sums[:] = 0
    while start < width:
        stop = start + 1 if ranked else width
        while stop < width and strengths[stop] == strengths[start]:
            stop += 1
        # The weaker, and then the weaker or equal. Less all, that is the weaker less the stronger.
        for at in range(start, stop * ranked):
            hole, a, b = np.uint64(at), holes[at, 0], holes[at, last]
            for lane in range(lanes):
                lead[hole, lane] = sums[52, lane] - sums[a, lane] - two * sums[b, lane]
        for at in range(start, stop):
            hole, a, b = np.uint64(at), holes[at, 0], holes[at, last]
            for lane in range(lanes):
                sums[52, lane] += given[hole, lane]
            for lane in range(lanes):
                sums[a, lane] += given[hole, lane]
            for lane in range(lanes):
                sums[b, lane] += two * given[hole, lane]
        for at in range(start, stop * ranked):
            hole, a, b = np.uint64(at), holes[at, 0], holes[at, last]
            for lane in range(lanes):
                shared = sums[a, lane] + two * (sums[b, lane] - given[hole, lane])
                lead[hole, lane] += sums[52, lane] - shared
        start = stop
    for at in range(width):
        hole, a, b = np.uint64(at), holes[at, 0], holes[at, last]
        for lane in range(lanes):
            every = sums[52, lane] - sums[a, lane] - two * (sums[b, lane] - given[hole, lane])
            lead[hole, lane] = factors[0, lane] * lead[hole, lane] + factors[1, lane] * every
