"""Othello on bitboards. A position is two 64-bit sets of squares: the discs of the player to move,
and the other's. X is black."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled
from sparring.core.copyable import CopyableState, SolvesEndgames, Transition
from sparring.core.policy import Policy, UniformOver, View
from sparring.core.state import State
from sparring.games.boards.alpha_beta import TO_THE_END, WIN, move_values
from sparring.games.boards.bitboards import NONE, ONE, after_move, count, has, moves_of
from sparring.games.boards.game import Board, cell_names

PASS = 64
_DEPTHS = (1, 2, 4, 6, 8)
# Black has e4 and d5, and white d4 and e5.
_START = np.array([1 << 28 | 1 << 35, 1 << 27 | 1 << 36], np.uint64)
_CORNERS = np.isin(np.arange(65), [0, 7, 56, 63])
_NEXT_TO_CORNERS = np.isin(np.arange(65), [1, 8, 9, 6, 14, 15, 48, 49, 57, 54, 55, 62])


class Othello(Board, SolvesEndgames):
    action_kind = "square"
    separator = ""
    style = "discs"
    planes = "the mover's discs, the other's, the mover's legal moves, and those of the other"
    typical_steps = 60
    opening = (6, 6)
    most_solved = 20
    # The rows, the diagonals of five or more, and a corner's 3 x 3 and 2 x 4 squares.
    patterns = (
        *(range(8 * row, 8 * row + 8) for row in range(4)),
        *(range(column, 64 - 8 * column, 9) for column in range(4)),
        (0, 1, 2, 8, 9, 10, 16, 17, 18),
        (0, 1, 2, 3, 8, 9, 10, 11),
    )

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

    def stones(self, positions: Array) -> Array:
        discs = np.ascontiguousarray(positions).view(np.uint8)
        mine, theirs = np.split(np.unpackbits(discs, axis=1, bitorder="little").view(np.int8), 2, 1)
        return np.asarray(mine - theirs)

    def moves_left(self, positions: Array) -> Array:
        return np.asarray(np.bitwise_count(~(positions[:, 0] | positions[:, 1])))

    def solve(self, positions: Array, discount: float = 1) -> Array:
        """It discounts as if every square were filled without a pass, as nearly all games end."""
        outcomes = move_values(np.ascontiguousarray(positions), TO_THE_END, False) / np.float32(WIN)
        later_moves = np.maximum(self.moves_left(positions), 1) - np.float32(1)
        return np.asarray(outcomes * np.float32(discount) ** later_moves[:, None])

    def baselines(self) -> Mapping[str, Policy]:
        searches = {
            f"alpha-beta-{depth}": UniformOver(partial(self._best, depth), greedy=True)
            for depth in _DEPTHS
        }
        return {**super().baselines(), "expert": UniformOver(_corners_first), **searches}

    def _best(self, depth: int, view: View) -> Array:
        values = move_values(self.positions(view), depth - 1, True)
        return np.nanargmax(values, axis=1)[:, None] == np.arange(PASS + 1)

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
        return " ".join(self.legal_moves(state))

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


@compiled
def _legal(positions: Array) -> Array:
    legal = np.empty((len(positions), PASS + 1), np.bool_)
    for row in range(len(positions)):
        moves = moves_of(positions[row, 0], positions[row, 1])
        for square in range(64):
            legal[row, square] = has(moves, square)
        legal[row, PASS] = moves == NONE
    return legal


@compiled
def _advance(positions: Array, actions: Array) -> tuple[Array, Array, Array]:
    after = np.empty_like(positions)
    rewards = np.zeros(len(positions), np.float32)
    terminated = np.empty(len(positions), np.bool_)
    for row in range(len(positions)):
        disc = NONE if actions[row] == PASS else ONE << np.uint64(actions[row])
        theirs, mine = after_move(positions[row, 0], positions[row, 1], disc)
        after[row, 0], after[row, 1] = theirs, mine
        terminated[row] = moves_of(theirs, mine) == NONE and moves_of(mine, theirs) == NONE
        if terminated[row]:
            rewards[row] = np.sign(count(mine) - count(theirs))
    return after, rewards, terminated


@compiled
def _features(positions: Array) -> Array:
    planes = np.empty((len(positions), 64, 4), np.float32)
    for row in range(len(positions)):
        mine, theirs = positions[row, 0], positions[row, 1]
        for plane, squares in enumerate(
            (mine, theirs, moves_of(mine, theirs), moves_of(theirs, mine))
        ):
            for square in range(64):
                planes[row, square, plane] = has(squares, square)
    return planes


@compiled
def _transform(positions: Array, cell_maps: Array, symmetries: Array) -> Array:
    turned = np.zeros_like(positions)
    for row in range(len(positions)):
        for side in range(2):
            for square in range(64):
                if has(positions[row, side], cell_maps[symmetries[row], square]):
                    turned[row, side] |= ONE << np.uint64(square)
    return turned
