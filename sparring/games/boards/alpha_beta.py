"""Alpha-beta for Othello: exact to the end of the game, or to a depth with a heuristic."""

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled, inlined
from sparring.games.boards.bitboards import NONE, ONE, after_move, count, has, moves_of

# No heuristic value is as large.
WIN = 10_000
TO_THE_END = 64
_CORNERS = np.uint64(0x8100000000000081)
_DIAGONAL_TO_CORNERS = np.uint64(0x0042000000004200)
# With fewer moves to go, ordering them costs more than it saves.
_LEAST_TO_ORDER = 4
_MOST_PLIES, _MOST_MOVES = 130, 40


@compiled
def move_values(positions: Array, depth: int, only_best: bool) -> Array:
    """What each move [n, 65] is worth to its maker, and NaN if it is illegal. A game that ends
    within `depth` more moves is worth `WIN`, 0 or -`WIN`. With `only_best`, a move that is no
    better than an earlier one gets that one's value."""
    values = np.full((len(positions), 65), np.nan, np.float32)
    children = np.empty((_MOST_PLIES, _MOST_MOVES, 3), np.uint64)
    frames = np.empty((_MOST_PLIES, 5), np.int64)
    for row in range(len(positions)):
        mine, theirs = positions[row, 0], positions[row, 1]
        moves, floor = moves_of(mine, theirs), -WIN
        for square in range(64):
            if has(moves, square):
                after = after_move(mine, theirs, ONE << np.uint64(square))
                value = max(floor, -_negamax(after[0], after[1], depth, -floor, children, frames))
                values[row, square], floor = value, value if only_best else floor
        if not moves:
            values[row, 64] = -_negamax(theirs, mine, depth, WIN, children, frames)
    return values


@compiled
def _negamax(
    mine: np.uint64, theirs: np.uint64, depth: int, beta: int, children: Array, frames: Array
) -> int:
    """With a stack of its own, since numba cannot keep a recursive kernel on disk. A frame holds
    alpha, beta, the depth left, and how many children there are and have been tried."""
    ply, alpha = 0, -WIN
    while True:
        moves = moves_of(mine, theirs)
        if not moves and not moves_of(theirs, mine):
            value = WIN * np.sign(count(mine) - count(theirs))
        elif depth == 0 and moves:
            value = _heuristic(mine, theirs, moves)
        else:
            to_go = min(depth, count(~(mine | theirs)))
            size = _list_children(mine, theirs, moves, to_go >= _LEAST_TO_ORDER, children, ply)
            frames[ply, 0], frames[ply, 1], frames[ply, 2] = alpha, beta, depth - (moves != NONE)
            frames[ply, 3], frames[ply, 4] = size, 0
            ply, value = ply + 1, WIN
        while True:
            if ply == 0:
                return value
            top = ply - 1
            frames[top, 0] = max(frames[top, 0], -value)
            if frames[top, 0] < frames[top, 1] and frames[top, 4] < frames[top, 3]:
                break
            ply, value = top, frames[top, 0]
        mine, theirs = children[top, frames[top, 4], 0], children[top, frames[top, 4], 1]
        alpha, beta, depth = -frames[top, 1], -frames[top, 0], frames[top, 2]
        frames[top, 4] += 1


@inlined
def _list_children(
    mine: np.uint64, theirs: np.uint64, moves: np.uint64, ordered: bool, children: Array, ply: int
) -> int:
    """Fastest first: those that leave the fewest replies are the likeliest to cut off."""
    size = 0
    while moves or not size:
        disc = moves & (~moves + ONE)
        moves ^= disc
        first, second = after_move(mine, theirs, disc)
        replies = moves_of(first, second) if ordered else NONE
        key, at = np.uint64(count(replies) + 2 * count(replies & _CORNERS)), size
        while at and children[ply, at - 1, 2] > key:
            for column in range(3):
                children[ply, at, column] = children[ply, at - 1, column]
            at -= 1
        children[ply, at, 0], children[ply, at, 1], children[ply, at, 2] = first, second, key
        size += 1
    return size


@inlined
def _heuristic(mine: np.uint64, theirs: np.uint64, moves: np.uint64) -> int:
    """Corners, mobility, and the squares that give an empty corner away."""
    free = ~(mine | theirs) & _CORNERS
    seven, nine = np.uint64(7), np.uint64(9)
    risky = (free << nine | free << seven | free >> seven | free >> nine) & _DIAGONAL_TO_CORNERS
    corners = count(mine & _CORNERS) - count(theirs & _CORNERS)
    mobility = count(moves) - count(moves_of(theirs, mine))
    return 10 * corners + mobility - 5 * (count(mine & risky) - count(theirs & risky))
