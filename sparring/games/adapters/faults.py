"""Names a game or a bot that raises, hangs or breaks the rules, with what repeats the fault."""

import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from sparring.core.errors import InputError
from sparring.core.own_files import describe
from sparring.games.adapters.turn_game import TurnGame

_MOVES_SHOWN = 200


class Fault(InputError):
    """Its `__cause__` is what the user's code raised."""


class Hung(BaseException):
    """Not an `Exception`, which the code that hangs might catch."""


class Table(NamedTuple):
    """A game in progress, which must not be changed, and how it came about where that is known."""

    game: TurnGame
    seed: int | None = None
    moves: Sequence[int] = ()

    def where(self) -> str:
        if self.seed is None:
            return "in the game that it was given"
        return where(self.seed, self.moves)


def where(seed: int, moves: Sequence[object], most: int = _MOVES_SHOWN) -> str:
    if not moves:
        return f"with seed {seed}, before the first move"
    earlier = f"({len(moves) - most} earlier) " if len(moves) > most else ""
    return f"with seed {seed}, after the moves {earlier}{' '.join(map(str, moves[-most:]))}"


def fault(who: str, error: BaseException, place: str) -> Fault:
    return Fault(f"{who} failed: {describe(error)}\n  {place}")


@contextlib.contextmanager
def time_limit(seconds: float) -> Iterator[Callable[[], object]]:
    """Gives a function that restarts the clock. When it runs out, `Hung` is raised. Only the main
    thread can be interrupted, and workers play in theirs."""
    if not seconds or threading.current_thread() is not threading.main_thread():
        yield lambda: None
        return

    again, rang = min(seconds, 1), -math.inf

    def interrupt(*_: object) -> None:
        # Only at its second ring in a row, since the first may follow a pause of the machine.
        nonlocal rang
        before, rang = rang, time.monotonic()
        if rang - before < 3 * again:
            raise Hung(f"no move in {seconds:g} s. If it needs longer, raise its move_timeout")

    restart = partial(signal.setitimer, signal.ITIMER_REAL, seconds, again)
    their_timer = restart()
    their_handler = signal.signal(signal.SIGALRM, interrupt)
    try:
        yield restart
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, their_handler or signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, *their_timer)
