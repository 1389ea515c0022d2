"""An outside engine as a policy."""

import contextlib
import os
import select
import shlex
import shutil
import signal
import subprocess
import time
import weakref

import numpy as np

from sparring.core.arrays import Array
from sparring.core.copyable import CopyableState
from sparring.core.errors import InputError, SparringError
from sparring.core.game import Game
from sparring.core.policy import DiscretePolicy, View
from sparring.core.settings import parse_duration
from sparring.core.text import printable
from sparring.games.boards.game import require_board
from sparring.gtp.vertices import COLOURS, action_at, vertices_played

TIMEOUT = "SPARRING_GTP_TIMEOUT"
_MOST_REPLY_BYTES = 1 << 16


class Engine(DiscretePolicy):
    """One process plays all the tables, so it is told each game from its start. Passes are left
    unsaid, since engines differ on them."""

    greedy = True

    def __init__(self, game: Game, command: str) -> None:
        self._board = require_board(game, "A GTP engine")
        self._command = command
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise InputError(f"gtp:{command} is not a command: {error}.") from None
        if not self._words or not shutil.which(self._words[0]):
            raise InputError(f"gtp:{command} names no program that is on the PATH.")
        self._seconds = parse_duration(os.environ.get(TIMEOUT, "60s"))
        self._process: subprocess.Popen[bytes] | None = None

    def probabilities(self, view: View) -> Array:
        assert isinstance(view.state, CopyableState)
        moves = view.legal.argmax(axis=1)
        for at in np.flatnonzero(view.legal.sum(axis=1) > 1):
            moves[at] = self._move(view.state, view.rows[at])
        return np.eye(view.legal.shape[1], dtype=np.float32)[moves]

    def _move(self, state: CopyableState, row: int) -> int:
        played = vertices_played(self._board, state, row)
        self._ask("clear_board")
        for number, vertex in enumerate(played):
            if vertex != "pass":
                self._ask(f"play {COLOURS[number % 2]} {vertex}")
        reply = self._ask(f"genmove {COLOURS[len(played) % 2]}")
        if reply.lower() == "resign":
            raise self._failure("resigned. Games are played out, so turn its resigning off")
        try:
            return action_at(self._board, state, row, reply)
        except InputError:
            after = " ".join(played) or "no moves"
            raise self._failure(f'played the illegal move "{reply[:40]}" after {after}') from None

    def _ask(self, command: str) -> str:
        process = self._process or self._start()
        assert process.stdin and process.stdout
        # If it has died, reading says so.
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(f"{command}\n".encode())
        reply, deadline = b"", time.monotonic() + self._seconds
        while b"\n\n" not in reply.lstrip():
            if not select.select([process.stdout], [], [], max(0, deadline - time.monotonic()))[0]:
                raise self._failure(
                    f'did not answer "{command}" in {self._seconds:g} s (see {TIMEOUT})'
                )
            if not (more := process.stdout.read(_MOST_REPLY_BYTES)):
                raise self._failure(f'ended while it was asked "{command}"')
            reply += more.replace(b"\r", b"")
            if len(reply) > _MOST_REPLY_BYTES:
                break
        text = reply.decode(errors="replace").strip()
        if not text.startswith("=") or len(reply) > _MOST_REPLY_BYTES:
            raise self._failure(f'answered "{command}" with "{text[:100]}"')
        return text[1:].strip()

    def _start(self) -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        try:
            # In a group of its own, so that what a wrapper script starts is ended with it.
            process = subprocess.Popen(self._words, 0, stdin=pipe, stdout=pipe, process_group=0)
        except OSError as error:
            raise InputError(f"gtp:{self._command} cannot be run: {error.strerror}.") from None
        self._process, self._stop = process, weakref.finalize(self, _end, process)
        self._ask(f"boardsize {self._board.columns}")
        return process

    def _failure(self, what: str) -> SparringError:
        self._stop()
        self._process = None
        return SparringError(printable(f"The engine {self._command} {what}. Nothing was scored."))


def _end(process: "subprocess.Popen[bytes]") -> None:
    with process, contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
