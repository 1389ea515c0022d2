"""What board games for two share: a grid with its symmetries, and moves and boards as text."""

import re
import string
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.copyable import Copyable, CopyableState
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.notation import TextGame, named_probabilities
from sparring.core.policy import Policy
from sparring.core.spec import Head, Spec
from sparring.core.state import State

STONES = "XO"
_TYPED_SHOWN = 60


class Board(Copyable, TextGame):
    """X moves first. Cells are numbered by rows from the top, and a position is written as the
    moves that led to it."""

    # What an action names, in messages.
    action_kind = "cell"
    # Between the moves of a position.
    separator = " "
    # How the page draws it.
    style, colours = "stones", ("black", "white")
    # What those of an observation hold, in words.
    planes = "the game's features"
    # Groups of cells that are worth reading as a whole. Each stands for its symmetric images too.
    patterns: Sequence[Sequence[int]] = ()

    def __init__(
        self,
        name: str,
        settings: Any,
        shape: tuple[int, int, int],
        names: Sequence[str],
        longest: int,
    ) -> None:
        """`shape` is that of the features. The first actions stand for the first cells."""
        super().__init__(name, settings)
        self.rows, self.columns, _ = shape
        self.action_names = names
        self.spec = Spec(shape, heads=(Head(len(names)),), teams=(0, 1), longest=longest)
        self.blank = self.start(np.zeros(1, np.int64))[0]
        cells, actions = self.rows * self.columns, len(names)
        # Where there are fewer actions than cells, each is a column. One past the cells is a pass.
        marks = np.arange(actions)[:, None] == np.arange(cells) % actions
        self.action_planes = marks.astype(np.float32).reshape(actions, self.rows, self.columns, 1)
        grid = np.arange(cells).reshape(self.rows, self.columns)
        turns = [grid] if actions < cells else [np.rot90(grid, turn) for turn in range(4)]
        # Under symmetry s, cell c shows what is in `cell_maps[s, c]`.
        self.cell_maps = np.array([v.ravel() for turn in turns for v in (turn, turn[:, ::-1])])
        self.action_maps = np.tile(np.arange(actions), (len(self.cell_maps), 1))
        self.action_maps[:, :cells] = self.cell_maps[:, :actions]

    @abstractmethod
    def stones(self, positions: Array) -> Array:
        """[n, cells]: 1 for a stone of the player to move, -1 for the other's, and 0 for none."""

    def same_rules(self, other: Game) -> bool:
        # What their nets are shown may differ.
        if not isinstance(other, Board):
            return False
        return (self.name, self.action_names) == (other.name, other.action_names)

    def read_moves(self, position: str) -> list[int]:
        """Their numbers. They may still be illegal."""
        if not isinstance(position, str):
            example = self.write_moves([1, 0])
            raise InputError(f'A position is text, like "{example}", not {position!r}.')
        digits = self.action_names[0].isdigit()
        words = re.findall(r"[^\s,]" if digits else r"pass|[^\s,]\d*", position.lower())
        for word in words:
            if word not in self.action_names:
                raise InputError(f'"{word[:_TYPED_SHOWN]}" is not a move. Each is {self._range()}.')
        return [self.action_names.index(word) for word in words]

    def write_moves(self, moves: Sequence[int]) -> str:
        return self.separator.join(self.action_names[move] for move in moves)

    def after(self, moves: Sequence[int]) -> CopyableState:
        state = self.state_at(self.blank[None])
        for move in moves:
            self.make_move(state, self.action_names[move])
        return state

    def read_position(self, position: str) -> CopyableState:
        state = self.after(self.read_moves(position))
        if state.over[0]:
            raise InputError(f"The game is over: {ending(state.returns[0, 0])}.")
        return state

    def write_position(self, state: CopyableState) -> str:
        return self.write_moves(state.moves[0, : state.steps[0]].tolist())

    def choices(self, state: State) -> str:
        return self._range()

    def describe(self, state: State, action: str) -> str:
        return f"{self.action_kind} {action}"

    def show(self, state: CopyableState, seat: int, names: Sequence[str]) -> str:
        players = "   ".join(f"{stone}: {name}" for stone, name in zip(STONES, names, strict=True))
        return f"{self._draw(state)}\n{players}"

    def table(self, state: CopyableState, seat: int, names: Sequence[str]) -> dict[str, Any]:
        steps, now = int(state.steps[0]), state.now(np.arange(1))
        before, stones = self.stones(state.positions[0, [max(steps - 1, 0), steps]])
        cells: list[dict[str, Any]] = [
            {"name": name, "stone": None, "move": None, "last": bool(stone and not was)}
            for name, stone, was in zip(
                cell_names(self.rows, self.columns), stones, before, strict=True
            )
        ]
        for cell in np.flatnonzero(stones):
            cells[cell]["stone"] = (steps + int(stones[cell] < 0)) % 2
        moves = np.flatnonzero(self.legal(now)[0] & ~state.over[0])
        after = self.stones(self.advance(now.repeat(len(moves), axis=0), moves).positions)
        for at, cell in zip(*np.nonzero((after != 0) & (stones == 0)), strict=True):
            cells[cell]["move"] = self.action_names[moves[at]]
        you = f"You are {self.colours[seat]}."
        if self.style == "discs":
            owners = [cell["stone"] for cell in cells]
            you += f" Discs: {owners.count(seat)} to {owners.count(1 - seat)}."
        return {
            "kind": "board",
            "columns": self.columns,
            "cells": cells,
            "style": self.style,
            "you": you,
        }

    def ask_all(self, policy: Policy, positions: Sequence[str]) -> list[dict[str, float]]:
        state = CopyableState.concatenate([self.read_position(each) for each in positions])
        return named_probabilities(policy, state, self.action_names)

    @property
    def observation_text(self) -> str:
        return f"{list(self.spec.shape)}: rows from the top, columns, and planes of {self.planes}"

    def render(self, moves: list[int]) -> str:
        state = self.after(moves)
        return f"{self.write_position(state)}: {ending(state.returns[0, 0])}\n{self._draw(state)}"

    def _range(self) -> str:
        last = self.action_names[: self.rows * self.columns][-1]
        return f"a {self.action_kind} from {self.action_names[0]} to {last}"

    def first_sees(self, state: CopyableState) -> Array:
        """At one table, 1 for each stone of the first player, and -1 for the other's."""
        stones: Array = self.stones(state.now(np.arange(1)))[0] * (-1) ** int(state.steps[0])
        return stones

    def _draw(self, state: CopyableState) -> str:
        by_column = self.spec.choices == self.columns
        numbered = self.action_names[0].isdigit() and not by_column
        marks = []
        for cell, stone in enumerate(self.first_sees(state).tolist()):
            empty = self.action_names[cell] if numbered else "."
            marks.append(STONES[stone < 0] if stone else empty)
        lines = [" ".join(row) for row in np.reshape(marks, (self.rows, self.columns))]
        if by_column:
            return "\n".join([*lines, " ".join(self.action_names)])
        if numbered:
            return "\n".join(lines)
        heading = "   " + " ".join(string.ascii_lowercase[: self.columns])
        return "\n".join([heading, *(f"{n:>2} {line}" for n, line in enumerate(lines, 1))])


def cell_names(rows: int, columns: int) -> list[str]:
    """A column's letter and a row, counted from the top."""
    letters = string.ascii_lowercase[:columns]
    return [f"{letter}{row + 1}" for row in range(rows) for letter in letters]


def ending(outcome: float) -> str:
    """`outcome` is X's."""
    return f"{STONES[int(outcome < 0)]} wins" if outcome else "a draw"


def require_board(game: Game, who: str) -> Board:
    if not isinstance(game, Board):
        raise InputError(f"{who} is for the board games, and {game.name} is not one.")
    return game
