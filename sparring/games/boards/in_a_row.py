"""Tic-tac-toe, Connect Four and Gomoku: k in a row. A position is the cells by rows from the top:
1 is a stone of the player to move, -1 the other's, 0 empty."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from sparring.core.arrays import Array, permuted
from sparring.core.compiled import compiled
from sparring.core.copyable import SolvesEndgames, Transition
from sparring.core.policy import Policy, UniformOver, View
from sparring.core.settings import setting
from sparring.core.state import State
from sparring.games.boards.connect4_solver import best_moves
from sparring.games.boards.game import Board, cell_names
from sparring.games.boards.solver import Solved, solve

# What an open line adds to its plane, by the stones that it lacks. No sum goes past the first.
LINE_WEIGHTS = np.array([0, 2, 0.5, 0.25], np.float32)
_PLANES = (
    "the mover's stones, the other's, where a stone can land, and all 0.25 if the mover began or "
    "else -0.25"
)
_LINES_TEXT = (
    ". Then for k from 1 to {}, a plane of the mover's and one of the other's. At each empty cell "
    "it sums, up to 2, the lines through it that lack k of that player's stones and hold none of "
    "the opponent's, at 2, 0.5 and 0.25 for k of 1, 2 and 3"
)
_LINE_PLANES = "The net also sees open lines that lack up to this many stones"


@dataclass(frozen=True)
class BoardSettings:
    line_planes: int = setting(0, _LINE_PLANES, low=0, high=2)


@dataclass(frozen=True)
class GomokuSettings:
    size: int = setting(9, "Rows, and columns", low=5, high=19)
    line_planes: int = setting(0, _LINE_PLANES, low=0, high=3)


class InARow(Board):
    Settings: ClassVar[type] = BoardSettings

    def __init__(
        self, name: str, settings: Any, rows: int, columns: int, run: int, gravity: bool = False
    ) -> None:
        self._cells = rows * columns
        self._geometry = columns, run, gravity
        self.planes = _PLANES + _LINES_TEXT.format(settings.line_planes) * bool(
            settings.line_planes
        )
        self.lines = _lines(rows, columns, run)
        self.typical_steps = min(3 * self._cells // 4, 20)
        names = cell_names(rows, columns)
        if (actions := columns if gravity else self._cells) <= 9:
            names = [str(move + 1) for move in range(actions)]
            self.separator = ""
        shape = rows, columns, 4 + 2 * settings.line_planes
        super().__init__(name, settings, shape, names, longest=self._cells)

    def start(self, seeds: Array) -> Array:
        return np.zeros((len(seeds), self._cells), np.int8)

    def legal(self, positions: Array) -> Array:
        # With gravity the first cells are the top row.
        return positions[:, : self.spec.choices] == 0

    def advance(self, positions: Array, actions: Array) -> Transition:
        return Transition(*_advance(np.ascontiguousarray(positions), actions, *self._geometry))

    def features(self, positions: Array) -> Array:
        columns, _, gravity = self._geometry
        planes = np.zeros((len(positions), self._cells, self.spec.shape[2]), np.float32)
        _write_planes(np.ascontiguousarray(positions), self.lines, columns, gravity, planes)
        return planes.reshape(-1, *self.spec.shape)

    def transform(self, positions: Array, symmetries: Array) -> Array:
        return permuted(positions, self.cell_maps, symmetries)

    def stones(self, positions: Array) -> Array:
        return positions

    def winning_moves(self, positions: Array) -> Array:
        """The moves [n, actions] that complete a line at once."""
        return _winning_moves(np.ascontiguousarray(positions), self.spec.choices, *self._geometry)

    def opening_moves(self, positions: Array) -> Array:
        """Those that end nothing, and give the other player no win at once."""
        return _quiet_moves(np.ascontiguousarray(positions), self.spec.choices, *self._geometry)

    def baselines(self) -> Mapping[str, Policy]:
        return {**super().baselines(), "expert": UniformOver(self._win_or_block)}

    def why_illegal(self, state: State, action: str) -> str:
        return f"cell {action} is taken"

    def _win_or_block(self, view: View) -> Array:
        positions, allowed = self.positions(view), view.legal
        for urgent in (self.winning_moves(-positions), self.winning_moves(positions)):
            allowed = np.where(urgent.any(axis=1, keepdims=True), urgent, allowed)
        return allowed


class TicTacToe(InARow):
    opening = (2, 2)
    duels_per_chunk = 256

    def __init__(self, name: str, settings: BoardSettings) -> None:
        super().__init__(name, settings, rows=3, columns=3, run=3)

    def baselines(self) -> Mapping[str, Policy]:
        return {**super().baselines(), "perfect": UniformOver(self._best_moves)}

    def _best_moves(self, view: View) -> Array:
        outcomes = _solved_tictactoe().look_up(self.positions(view))
        return outcomes == np.nanmax(outcomes, axis=1, keepdims=True)


class ConnectFour(InARow, SolvesEndgames):
    action_kind = "column"
    style, colours = "drops", ("red", "yellow")
    opening = (6, 6)
    duels_per_chunk = 64
    most_solved = 30

    def __init__(self, name: str, settings: BoardSettings) -> None:
        super().__init__(name, settings, rows=6, columns=7, run=4, gravity=True)

    def moves_left(self, positions: Array) -> Array:
        return np.asarray((positions == 0).sum(axis=1))

    def solve(self, positions: Array, discount: float = 1) -> Array:
        return best_moves(np.ascontiguousarray(positions), float(discount))

    def why_illegal(self, state: State, action: str) -> str:
        return f"column {action} is full"


class Gomoku(InARow):
    Settings = GomokuSettings
    opening = (4, 4)

    def __init__(self, name: str, settings: GomokuSettings) -> None:
        super().__init__(name, settings, settings.size, settings.size, run=5)


@cache
def _solved_tictactoe() -> Solved:
    return solve(TicTacToe("tictactoe", BoardSettings()))


@cache
def _lines(rows: int, columns: int, run: int) -> Array:
    """The cells [lines, run] of every way to win."""
    along = np.arange(run)
    return np.array(
        [
            (row + down * along) * columns + column + across * along
            for down, across in ((0, 1), (1, 0), (1, 1), (1, -1))
            for row in range(rows - down * (run - 1))
            for column in range(columns)
            if 0 <= column + across * (run - 1) < columns
        ],
        np.uint16,
    )


@compiled
def _landing(position: Array, action: int, columns: int, gravity: bool) -> int:
    cell = action
    while gravity and cell + columns < len(position) and position[cell + columns] == 0:
        cell += columns
    return cell


@compiled
def _completes(position: Array, cell: int, stone: int, columns: int, run: int) -> bool:
    """Whether a stone in this cell would stand in a line of `run` or more."""
    rows = len(position) // columns
    for down, across in ((0, 1), (1, 0), (1, 1), (1, -1)):
        length = 1
        for way in (1, -1):
            row, column = cell // columns + way * down, cell % columns + way * across
            while 0 <= row < rows and 0 <= column < columns:
                if position[row * columns + column] != stone:
                    break
                length, row, column = length + 1, row + way * down, column + way * across
        if length >= run:
            return True
    return False


@compiled
def _advance(
    positions: Array, actions: Array, columns: int, run: int, gravity: bool
) -> tuple[Array, Array, Array]:
    count, cells = positions.shape
    after = np.empty_like(positions)
    rewards, ended = np.zeros(count, np.float32), np.empty(count, np.bool_)
    for row in range(count):
        position, empty = positions[row], 0
        cell = _landing(position, actions[row], columns, gravity)
        for each in range(cells):
            after[row, each] = -position[each]
            empty += position[each] == 0
        after[row, cell] = -1
        rewards[row] = _completes(position, cell, 1, columns, run)
        ended[row] = rewards[row] > 0 or empty == 1
    return after, rewards, ended


@compiled
def _wins_by(
    position: Array, action: int, stone: int, columns: int, run: int, gravity: bool
) -> bool:
    if position[action] != 0:
        return False
    return _completes(position, _landing(position, action, columns, gravity), stone, columns, run)


@compiled
def _winning_moves(positions: Array, actions: int, columns: int, run: int, gravity: bool) -> Array:
    wins = np.empty((len(positions), actions), np.bool_)
    for row in range(len(positions)):
        position = positions[row]
        for action in range(actions):
            wins[row, action] = _wins_by(position, action, 1, columns, run, gravity)
    return wins


@compiled
def _quiet_moves(positions: Array, actions: int, columns: int, run: int, gravity: bool) -> Array:
    quiet = np.zeros((len(positions), actions), np.bool_)
    for row in range(len(positions)):
        position = positions[row].copy()
        if np.count_nonzero(position) + 1 >= len(position):
            continue
        # A stone can only take a win from the other player, or with gravity give one on top of it.
        threats = _winning_moves(-positions[row : row + 1], actions, columns, run, gravity)[0]
        threat_count = threats.sum()
        for action in range(actions):
            if position[action] != 0 or _wins_by(position, action, 1, columns, run, gravity):
                continue
            cell = _landing(position, action, columns, gravity)
            position[cell] = 1
            gives_one = _wins_by(position, action, -1, columns, run, gravity)
            quiet[row, action] = threat_count == threats[action] and not gives_one
            position[cell] = 0
    return quiet


@compiled
def _write_planes(
    positions: Array, lines: Array, columns: int, gravity: bool, planes: Array
) -> None:
    """Planes: my stones, theirs, where a stone can land, whether I began, then for each number
    of stones that a line still lacks, my open lines and theirs through an empty cell."""
    cells, run, depth = positions.shape[1], lines.shape[1], planes.shape[2] // 2 - 2
    # A stone counts 1 if it is mine and 8 if it is theirs, so one sum gives both counts.
    counts = np.empty(cells, np.uint8)
    for row in range(len(positions)):
        balance = 0
        for cell in range(cells):
            stone = positions[row, cell]
            balance += stone
            counts[cell] = (stone > 0) + 8 * (stone < 0)
        for cell in range(cells):
            held = not gravity or cell + columns >= cells or counts[cell + columns] != 0
            planes[row, cell, 0], planes[row, cell, 1] = counts[cell] == 1, counts[cell] == 8
            planes[row, cell, 2] = held and counts[cell] == 0
            planes[row, cell, 3] = 0.25 if balance == 0 else -0.25
        for line in range(len(lines) if depth else 0):
            total = 0
            for place in range(run):
                total += counts[lines[line, place]]
            mine, theirs = total & 7, total >> 3
            lacks = run - mine - theirs
            if (mine == 0 or theirs == 0) and 0 < lacks <= depth:
                plane, weight = 2 + 2 * lacks + (mine == 0), LINE_WEIGHTS[lacks]
                for place in range(run):
                    cell = lines[line, place]
                    added = planes[row, cell, plane] + weight * (counts[cell] == 0)
                    planes[row, cell, plane] = min(added, LINE_WEIGHTS[1])
