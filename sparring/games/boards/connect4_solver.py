"""Connect Four to its end: null-window alpha-beta on bitboards, with a transposition table.

A column has seven bits from the bottom up, of which the last stays clear. A win scores one more
than the cells that it leaves empty, a loss the negative of that, and a draw 0.
"""

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled, inlined
from sparring.games.boards.bitboards import count

ROWS, COLUMNS, CELLS = 6, 7, 42
_COLUMN = (1 << ROWS) - 1
_BOTTOM = sum(1 << 7 * column for column in range(COLUMNS))
_BOARD = _BOTTOM * _COLUMN
_CENTRE_FIRST = np.array([3, 2, 4, 1, 5, 0, 6])
# An entry of the table is a position's 49 bits, and two bounds on its score in 7 bits each.
_BOUND_BITS, _BOUND_ZERO = 7, 64
_MINE, _TAKEN, _TARGET, _LEFT = range(4)


@compiled
def best_moves(positions: Array, discount: float) -> Array:
    """The value [n, columns] of the moves that win soonest, or else draw, or else lose latest.
    Other moves have NaN."""
    values = np.full((len(positions), COLUMNS), np.nan, np.float32)
    most_empty = CELLS - (positions != 0).sum(axis=1).min()
    table = np.zeros(1 << min(max(most_empty - 8, 10), 22), np.int64)
    moves, frames = np.empty((CELLS, COLUMNS, 2), np.int64), np.empty((CELLS, 4), np.int64)
    for row in range(len(positions)):
        mine, taken = _bitboards(positions[row])
        empty = CELLS - count(np.uint64(taken))
        score = _score(mine, taken, table, moves, frames)
        for column in range(COLUMNS):
            stone = _landings(taken) & _COLUMN << 7 * column
            if score == empty:
                is_best = stone & _threats(mine, taken) != 0
            else:
                is_best = stone != 0 and not _reaches(
                    taken ^ mine, taken | stone, 1 - score, table, moves, frames
                )
            if is_best:
                values[row, column] = np.sign(score) * discount ** (empty - abs(score))
    return values


@compiled
def _score(mine: int, taken: int, table: Array, moves: Array, frames: Array) -> int:
    """By bisection. A target far from 0 is settled by a shallow search, so those come first."""
    high = CELLS - count(np.uint64(taken))
    low = 1 - high
    while low < high:
        target = (low + high + 1) // 2
        target = max(target, high // 2) if target > 0 else min(target, low // 2 + 1)
        if _reaches(mine, taken, target, table, moves, frames):
            low = target
        else:
            high = target - 1
    return low


@compiled
def _reaches(mine: int, taken: int, target: int, table: Array, moves: Array, frames: Array) -> bool:
    """Whether the player to move can score `target` or more. It has a stack of its own, since
    numba cannot keep a recursive kernel on disk."""
    empty, ply = CELLS - count(np.uint64(taken)), 0
    if _landings(taken) & _threats(mine, taken):
        return empty >= target
    while True:
        # From here on no move wins at once, since only safe moves are made.
        safe = _safe_moves(mine, taken)
        low, high = _bounds(mine, taken, empty - ply, safe, table)
        reached = low >= target
        if low < target <= high:
            frames[ply, _MINE], frames[ply, _TAKEN], frames[ply, _TARGET] = mine, taken, target
            frames[ply, _LEFT] = _list_moves(mine, taken, safe, moves, ply)
            ply, reached = ply + 1, True
        while True:
            if ply == 0:
                return reached
            top = ply - 1
            mine, taken, target = frames[top, _MINE], frames[top, _TAKEN], frames[top, _TARGET]
            if reached and frames[top, _LEFT]:
                break
            ply, reached = top, not reached
            _remember(mine, taken, target, reached, table)
        frames[top, _LEFT] -= 1
        mine, taken, target = taken ^ mine, taken | moves[top, frames[top, _LEFT], 0], 1 - target


@inlined
def _bounds(mine: int, taken: int, empty: int, safe: int, table: Array) -> tuple[int, int]:
    if not safe:
        return min(1 - empty, 0), min(1 - empty, 0)
    low, high = _recall(mine + taken + _BOTTOM, table)
    return max(low, min(3 - empty, 0)), min(high, max(empty - 2, 0))


@inlined
def _slot(key: int, table: Array) -> int:
    return key * 0x2545F4914F6CDD1D >> 40 & len(table) - 1


@inlined
def _recall(key: int, table: Array) -> tuple[int, int]:
    entry, mask = table[_slot(key, table)], (1 << _BOUND_BITS) - 1
    if entry >> 2 * _BOUND_BITS != key:
        return -CELLS, CELLS
    return (entry >> _BOUND_BITS & mask) - _BOUND_ZERO, (entry & mask) - _BOUND_ZERO


@inlined
def _remember(mine: int, taken: int, target: int, reached: bool, table: Array) -> None:
    # The sum marks the top of each column, so no two positions share it.
    key = mine + taken + _BOTTOM
    low, high = _recall(key, table)
    low, high = (target, high) if reached else (low, target - 1)
    bounds = low + _BOUND_ZERO << _BOUND_BITS | high + _BOUND_ZERO
    table[_slot(key, table)] = key << 2 * _BOUND_BITS | bounds


@inlined
def _list_moves(mine: int, taken: int, safe: int, moves: Array, ply: int) -> int:
    """The last is tried first: that which makes the most threats, and then the most central."""
    size = 0
    for place in range(COLUMNS - 1, -1, -1):
        stone = safe & _COLUMN << 7 * _CENTRE_FIRST[place]
        if stone:
            threats, at = count(np.uint64(_threats(mine | stone, taken | stone))), size
            while at and moves[ply, at - 1, 1] > threats:
                moves[ply, at, 0], moves[ply, at, 1] = moves[ply, at - 1, 0], moves[ply, at - 1, 1]
                at -= 1
            moves[ply, at, 0], moves[ply, at, 1] = stone, threats
            size += 1
    return size


@inlined
def _safe_moves(mine: int, taken: int) -> int:
    """Those after which the other player cannot win at once."""
    landings, threats = _landings(taken), _threats(taken ^ mine, taken)
    forced = landings & threats
    if forced & forced - 1:
        return 0
    allowed = forced if forced else landings
    return allowed & ~(threats >> 1)


@inlined
def _landings(taken: int) -> int:
    return taken + _BOTTOM & _BOARD


@inlined
def _threats(stones: int, taken: int) -> int:
    """The empty cells that would complete a line of them."""
    found = stones << 1 & stones << 2 & stones << 3
    for step in (6, 7, 8):
        behind, ahead = stones << step, stones >> step
        found |= behind & behind << step & (ahead | behind << 2 * step)
        found |= ahead & ahead >> step & (behind | ahead >> 2 * step)
    return found & _BOARD & ~taken


@inlined
def _bitboards(position: Array) -> tuple[int, int]:
    """The stones of the player to move, and all stones."""
    mine = taken = 0
    for cell in range(CELLS):
        bit = 1 << 7 * (cell % COLUMNS) + ROWS - 1 - cell // COLUMNS
        mine |= bit * (position[cell] > 0)
        taken |= bit * (position[cell] != 0)
    return mine, taken
