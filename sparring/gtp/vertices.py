"""A board game's moves as GTP's vertices."""

import re

import numpy as np

from sparring.core.copyable import CopyableState
from sparring.core.errors import InputError
from sparring.games.boards.game import STONES, Board
from sparring.games.boards.othello import Othello

COLOURS = ("black", "white")
# There is no I.
_COLUMNS = "ABCDEFGHJKLMNOPQRSTUVWXYZ"


def cell_at(board: Board, vertex: str) -> int:
    found = re.fullmatch(rf"([{_COLUMNS[: board.columns]}])([1-9][0-9]?)", vertex.upper())
    if not found or int(found[2]) > board.rows:
        raise InputError(f'"{vertex[:40]}" is not on the board.')
    return _turned(board, int(found[2]) - 1) * board.columns + _COLUMNS.index(found[1])


def vertices_played(board: Board, state: CopyableState, row: int) -> list[str]:
    """Of the game at that table, with "pass" for a pass."""
    positions = state.positions[row, : state.steps[row] + 1]
    taken = board.stones(positions) != 0
    vertices = []
    for added in taken[1:] & ~taken[:-1]:
        line, column = divmod(int(added.argmax()), board.columns)
        vertices.append(f"{_COLUMNS[column]}{_turned(board, line) + 1}" if added.any() else "pass")
    return vertices


def action_at(board: Board, state: CopyableState, row: int, vertex: str) -> int:
    """The legal action that puts a stone there."""
    cell, now = cell_at(board, vertex), state.positions[row, state.steps[row]][None]
    for action in board.legal(now)[0].nonzero()[0][:, None]:
        if (
            board.stones(board.advance(now, action).positions)[0, cell]
            and not board.stones(now)[0, cell]
        ):
            return int(action[0])
    raise InputError(f"{vertex} is an illegal move.")


def diagram(board: Board, state: CopyableState) -> str:
    """Labelled with vertices, which are not the names that the game gives its cells."""
    marks = np.array([".", *STONES])[board.first_sees(state).astype(int)].reshape(board.rows, -1)
    lines = (f"{_turned(board, line) + 1:>2} {' '.join(row)}" for line, row in enumerate(marks))
    return "\n".join(["   " + " ".join(_COLUMNS[: board.columns]), *lines, "X: black   O: white"])


def _turned(board: Board, line: int) -> int:
    """Othello counts its rows from the top, and GTP otherwise from the bottom."""
    return line if isinstance(board, Othello) else board.rows - 1 - line
