"""An agent as an engine: the reply to each line of GTP."""

import inspect
import re
from collections.abc import Callable
from importlib.metadata import version

import numpy as np

from sparring.core.copyable import CopyableState
from sparring.core.errors import InputError
from sparring.core.policy import Policy, View
from sparring.games.boards.game import Board
from sparring.games.boards.othello import PASS, Othello
from sparring.gtp.vertices import action_at, cell_at, diagram, vertices_played

_SYNTAX = "syntax error"


class Server:
    """`current` gives the policy for each new game. A forced pass may be said or left out."""

    def __init__(
        self, board: Board, name: str, current: Callable[[], Policy], rng: np.random.Generator
    ) -> None:
        self.has_quit = False
        self._board = board
        self._current = current
        self._rng = rng
        self._commands: dict[str, Callable[..., str | None]] = {
            "protocol_version": lambda: "2",
            "name": lambda: f"Sparring {name}",
            "version": lambda: version("sparring"),
            "known_command": lambda name: str(name in self._commands).lower(),
            "list_commands": lambda: "\n".join(self._commands),
            "quit": self._quit,
            "boardsize": self._boardsize,
            "clear_board": self._clear_board,
            # These games have no komi, and a search takes as long whatever the clock says.
            "komi": lambda komi: None,
            "time_settings": lambda main, period, stones: None,
            "time_left": lambda colour, seconds, stones: None,
            "play": self._play,
            "genmove": self._genmove,
            "reg_genmove": lambda colour: self._choice(colour)[0],
            "undo": self._undo,
            "showboard": lambda: "\n" + diagram(board, self._states[-1]),
            "final_score": self._final_score,
        }
        if isinstance(board, Othello):
            # By these, Quarry tells an Othello engine from a Go engine.
            self._commands |= {"list_games": lambda: "Othello", "set_game": self._set_game}
        self._clear_board()

    def answer(self, line: str) -> str:
        """Empty for a line that holds no command."""
        words = re.sub(r"[\x00-\x08\x0a-\x1f\x7f]", "", line).partition("#")[0].split()
        if not words:
            return ""
        number = words.pop(0) if words[0].isdecimal() else ""
        try:
            if not words or words[0] not in self._commands:
                raise InputError("unknown command")
            command = self._commands[words[0]]
            if len(words) - 1 != len(inspect.signature(command).parameters):
                raise InputError(_SYNTAX)
            return f"={number} {command(*words[1:]) or ''}\n\n"
        except InputError as error:
            return f"?{number} {error}\n\n"

    def _quit(self) -> None:
        self.has_quit = True

    def _boardsize(self, size: str) -> None:
        if size != str(self._board.columns):
            raise InputError("unacceptable size" if size.isdecimal() else _SYNTAX)
        self._clear_board()

    def _set_game(self, name: str) -> None:
        if name.lower() not in ("othello", "reversi"):
            raise InputError("unsupported game")

    def _clear_board(self) -> None:
        self._policy = self._current()
        # One after each command that made a move, for undo.
        self._states = [self._board.after([])]

    def _play(self, colour: str, vertex: str) -> None:
        state, passes = self._turn_of(colour), vertex.lower() == "pass"
        if not passes:
            try:
                cell_at(self._board, vertex)
            except InputError:
                raise InputError(_SYNTAX) from None
        if state.over[0] and passes:
            self._states.append(state)
            return
        try:
            action = (
                "pass"
                if passes
                else self._board.action_names[action_at(self._board, state, 0, vertex)]
            )
            self._board.make_move(state, action)
        except InputError:
            raise InputError("illegal move") from None
        self._states.append(state)

    def _genmove(self, colour: str) -> str:
        vertex, state = self._choice(colour)
        self._states.append(state)
        return vertex

    def _choice(self, colour: str) -> tuple[str, CopyableState]:
        state = self._turn_of(colour)
        if state.over[0]:
            return "pass", state
        memory, noise = np.zeros((1, 0), np.float32), state.spec.noise(self._rng, 1)
        state.move(np.arange(1), self._policy.act(View.acting(state), memory, noise).actions[:, 0])
        return vertices_played(self._board, state, 0)[-1], state

    def _turn_of(self, colour: str) -> CopyableState:
        """A copy of the game, in which that colour is to move unless it is over."""
        seat = {"b": 0, "black": 0, "w": 1, "white": 1}.get(colour.lower())
        if seat is None:
            raise InputError(_SYNTAX)
        state = self._states[-1].take(np.arange(1))
        if not state.over[0] and not state.acting[0, seat]:
            if not (isinstance(self._board, Othello) and View.acting(state).legal[0, PASS]):
                raise InputError("illegal move")
            self._board.make_move(state, "pass")
        return state

    def _undo(self) -> None:
        if len(self._states) == 1:
            raise InputError("cannot undo")
        self._states.pop()

    def _final_score(self) -> str:
        state = self._states[-1]
        if not state.over[0]:
            raise InputError("cannot score")
        outcome, lead = state.returns[0, 0], 1
        if isinstance(self._board, Othello):
            lead = abs(int(self._board.stones(state.now(np.arange(1))).sum()))
        return f"{'B' if outcome > 0 else 'W'}+{lead}" if outcome else "0"
