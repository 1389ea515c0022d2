"""Othello's moves on bitboards: 64-bit sets of squares, in which bit 0 is a1 and bit 7 is h1."""

import numpy as np

from sparring.core.compiled import compiled, inlined

NONE, ONE = np.uint64(0), np.uint64(1)
_ALL = ~NONE
_NOT_A, _NOT_H = np.uint64(0xFEFEFEFEFEFEFEFE), np.uint64(0x7F7F7F7F7F7F7F7F)
# The eight directions: a shift of the bits, and the squares that it reaches without wrapping.
SHIFTS = np.array([1, 9, 8, 7, -1, -9, -8, -7])
REACHED = np.array([_NOT_A, _NOT_A, _ALL, _NOT_H, _NOT_H, _NOT_H, _ALL, _NOT_A])


@inlined
def _shifted(squares: np.uint64, direction: int) -> np.uint64:
    shift = SHIFTS[direction]
    moved = squares << np.uint64(shift) if shift > 0 else squares >> np.uint64(-shift)
    return moved & REACHED[direction]


@inlined
def _run(origins: np.uint64, theirs: np.uint64, direction: int) -> np.uint64:
    """Their discs that follow one of `origins` without a gap. A line holds six at most."""
    run = _shifted(origins, direction) & theirs
    for _ in range(5):
        run |= _shifted(run, direction) & theirs
    return run


@compiled
def moves_of(mine: np.uint64, theirs: np.uint64) -> np.uint64:
    moves = NONE
    for direction in range(8):
        moves |= _shifted(_run(mine, theirs, direction), direction)
    return moves & ~(mine | theirs)


@compiled
def after_move(mine: np.uint64, theirs: np.uint64, disc: np.uint64) -> tuple[np.uint64, np.uint64]:
    """As the other player sees it. No disc is a pass."""
    flipped = NONE
    for direction in range(8):
        run = _run(disc, theirs, direction)
        flipped |= run if _shifted(run, direction) & mine else NONE
    return theirs ^ flipped, mine | disc | flipped


@inlined
def has(squares: np.uint64, square: int) -> bool:
    return bool(squares >> np.uint64(square) & ONE)


@inlined
def count(squares: np.uint64) -> int:
    # LLVM turns this loop into one instruction.
    found = 0
    while squares:
        squares &= squares - ONE
        found += 1
    return found
