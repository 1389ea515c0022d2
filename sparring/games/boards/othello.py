"""Othello on bitboards. A position is two 64-bit sets of squares: the discs of the player to move,
and the other's. Bit 0 is a1, bit 7 is h1, and X is black."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled, inlined
from sparring.core.copyable import CopyableState, Transition
from sparring.core.policy import Policy, UniformOver, View
from sparring.core.state import State
from sparring.games.boards.game import Board, cell_names

PASS = 64
_NONE, _ONE = np.uint64(0), np.uint64(1)
_ALL = ~_NONE
_NOT_A, _NOT_H = np.uint64(0xFEFEFEFEFEFEFEFE), np.uint64(0x7F7F7F7F7F7F7F7F)
# The eight directions: a shift of the bits, and the squares that it reaches without wrapping.
SHIFTS = np.array([1, 9, 8, 7, -1, -9, -8, -7])
REACHED = np.array([_NOT_A, _NOT_A, _ALL, _NOT_H, _NOT_H, _NOT_H, _ALL, _NOT_A])
# Black has e4 and d5, and white d4 and e5.
_START = np.array([1 << 28 | 1 << 35, 1 << 27 | 1 << 36], np.uint64)
_CORNERS = np.isin(np.arange(65), [0, 7, 56, 63])
_NEXT_TO_CORNERS = np.isin(np.arange(65), [1, 8, 9, 6, 14, 15, 48, 49, 57, 54, 55, 62])


class Othello(Board):
    action_kind = "square"
    separator = ""
    typical_steps = 60
    opening = (6, 6)

    def __init__(self, name: str, settings: Any) -> None:
        # Each of the 60 discs can be preceded by a pass.
        super().__init__(name, settings, (8, 8, 4), [*cell_names(8, 8), "pass"], longest=120)

    def start(self, seeds: Array) -> Array:
        return np.tile(_START, (len(seeds), 1))

    def legal(self, positions: Array) -> Array:
        return _legal(np.ascontiguousarray(positions))

    def advance(self, positions: Array, actions: Array) -> Transition:
        return Transition(*_advance(np.ascontiguousarray(positions), actions))

    def features(self, positions: Array) -> Array:
        """Planes: my discs, theirs, my moves, and the moves that they would have."""
        return _features(np.ascontiguousarray(positions)).reshape(-1, *self.spec.shape)

    def transform(self, positions: Array, symmetries: Array) -> Array:
        return _transform(np.ascontiguousarray(positions), self.cell_maps, symmetries)

    def stones(self, position: Array) -> Array:
        planes = self.features(position[None])[0]
        return np.asarray(planes[..., 0] - planes[..., 1]).ravel()

    def baselines(self) -> Mapping[str, Policy]:
        return {**super().baselines(), "expert": UniformOver(_corners_first)}

    def after(self, moves: Sequence[int]) -> CopyableState:
        """A forced pass may be left out wherever a move follows it."""
        state = super().after([])
        for move in moves:
            if move != PASS and _must_pass(state):
                self.make_move(state, "pass")
            self.make_move(state, self.action_names[move])
        return state

    def write_moves(self, moves: Sequence[int]) -> str:
        return super().write_moves([*(move for move in moves[:-1] if move != PASS), *moves[-1:]])

    def choices(self, state: State) -> str:
        legal = np.flatnonzero(View.acting(state).legal[0]).tolist()
        return " ".join(self.action_names[move] for move in legal)

    def describe(self, state: State, action: str) -> str:
        return action

    def why_illegal(self, state: State, action: str) -> str:
        if action == "pass":
            return "a player who has a move may not pass"
        return f"{action} is taken, or flips no disc"


def _must_pass(state: State) -> bool:
    return bool(View.acting(state).legal[:, PASS].any())


def _corners_first(view: View) -> Array:
    """Takes a corner if it can, and else keeps away from the squares beside the corners."""
    allowed = view.legal
    for better in (view.legal & ~_NEXT_TO_CORNERS, view.legal & _CORNERS):
        allowed = np.where(better.any(axis=1, keepdims=True), better, allowed)
    return allowed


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
def _moves(mine: np.uint64, theirs: np.uint64) -> np.uint64:
    moves = _NONE
    for direction in range(8):
        moves |= _shifted(_run(mine, theirs, direction), direction)
    return moves & ~(mine | theirs)


@inlined
def _has(squares: np.uint64, square: int) -> bool:
    return bool(squares >> np.uint64(square) & _ONE)


@compiled
def _legal(positions: Array) -> Array:
    legal = np.empty((len(positions), PASS + 1), np.bool_)
    for row in range(len(positions)):
        moves = _moves(positions[row, 0], positions[row, 1])
        for square in range(64):
            legal[row, square] = _has(moves, square)
        legal[row, PASS] = moves == _NONE
    return legal


@compiled
def _advance(positions: Array, actions: Array) -> tuple[Array, Array, Array]:
    after = np.empty_like(positions)
    rewards = np.zeros(len(positions), np.float32)
    terminated = np.empty(len(positions), np.bool_)
    for row in range(len(positions)):
        mine, theirs = positions[row, 0], positions[row, 1]
        if actions[row] != PASS:
            disc = _ONE << np.uint64(actions[row])
            flipped = _NONE
            for direction in range(8):
                run = _run(disc, theirs, direction)
                if _shifted(run, direction) & mine:
                    flipped |= run
            mine |= disc | flipped
            theirs ^= flipped
        after[row, 0], after[row, 1] = theirs, mine
        terminated[row] = _moves(theirs, mine) == _NONE and _moves(mine, theirs) == _NONE
        if terminated[row]:
            lead = 0
            for square in range(64):
                lead += _has(mine, square) - _has(theirs, square)
            rewards[row] = np.sign(lead)
    return after, rewards, terminated


@compiled
def _features(positions: Array) -> Array:
    planes = np.empty((len(positions), 64, 4), np.float32)
    for row in range(len(positions)):
        mine, theirs = positions[row, 0], positions[row, 1]
        for plane, squares in enumerate((mine, theirs, _moves(mine, theirs), _moves(theirs, mine))):
            for square in range(64):
                planes[row, square, plane] = _has(squares, square)
    return planes


@compiled
def _transform(positions: Array, cell_maps: Array, symmetries: Array) -> Array:
    turned = np.zeros_like(positions)
    for row in range(len(positions)):
        for side in range(2):
            for square in range(64):
                if _has(positions[row, side], cell_maps[symmetries[row], square]):
                    turned[row, side] |= _ONE << np.uint64(square)
    return turned
