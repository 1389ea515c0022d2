"""Games in progress. Each keeps the version that it began with."""

import secrets
import time
from collections import OrderedDict
from typing import Any, Generic, TypeVar

import numpy as np
from fastapi import HTTPException

from sparring.core.episode import Episode
from sparring.core.errors import InputError
from sparring.core.notation import Notation, Playable
from sparring.registry.follower import Loaded

T = TypeVar("T")
MOST_SESSIONS, IDLE_SECONDS = 1000, 1800
_MOVES_LOGGED = 40


class Sessions(Generic[T]):
    """One that has been idle for long is dropped. A new one never pushes out one that is in use."""

    def __init__(self) -> None:
        self._held: OrderedDict[str, tuple[float, T]] = OrderedDict()

    def __len__(self) -> int:
        while self._held and next(iter(self._held.values()))[0] < time.monotonic() - IDLE_SECONDS:
            self._held.popitem(last=False)
        return len(self._held)

    def add(self, session: T) -> str:
        if len(self) >= MOST_SESSIONS:
            raise HTTPException(429, f"{MOST_SESSIONS} sessions are open, which is the limit.")
        self._held[key := secrets.token_urlsafe(16)] = time.monotonic(), session
        return key

    def get(self, key: str) -> T:
        if not len(self) or key not in self._held:
            raise HTTPException(
                404, "There is no such session. It may have been idle for too long."
            )
        _, session = self._held.pop(key)
        self._held[key] = time.monotonic(), session
        return session

    def drop(self, key: str) -> None:
        self._held.pop(key, None)


class Seat:
    """The agent's, in a game that the client runs."""

    def __init__(self, loaded: Loaded, seat: int | str) -> None:
        self.loaded = loaded
        self.episode: Episode | None = None
        if loaded.game.spec.variable_size:
            raise InputError("A routing agent takes a whole instance, so it needs no session.")
        if not isinstance(loaded.game, Notation):
            self.episode = loaded.game.episode(loaded.policy, seat, np.random.default_rng())


class HostedGame:
    """One that is run here, for a person. Nothing leaves it but what that person's seat may see."""

    def __init__(self, loaded: Loaded, seat: int) -> None:
        game = loaded.game
        if not isinstance(game, Playable):
            raise InputError(f"{game.name} cannot be played by hand.")
        if seat >= game.spec.seats:
            raise InputError(f"seat must be from 0 to {game.spec.seats - 1}, not {seat}.")
        self.loaded = loaded
        self._seat = seat
        self._rng = np.random.default_rng()
        self._session = game.begin(secrets.randbits(63))
        self._names = game.seat_names(seat)
        self._log: list[str] = []
        self._let_the_agent_move()

    def view(self) -> dict[str, Any]:
        session, over = self._session, self._session.seat is None
        return {
            "seat": self._seat,
            "table": session.table(self._seat, self._names),
            "moves": []
            if over
            else [{"move": m, "text": session.describe(m)} for m in session.moves()],
            "log": self._log[-_MOVES_LOGGED:],
            "result": session.result(self._seat) if over else None,
        }

    def play(self, move: str) -> dict[str, Any]:
        self._require_turn()
        self._log.append(f"you: {self._session.play(move)}")
        self._let_the_agent_move()
        return self.view()

    def hint(self) -> dict[str, float]:
        self._require_turn()
        return self._session.advice(self.loaded.policy)

    def _require_turn(self) -> None:
        if self._session.seat is None:
            raise InputError("The game is over.")

    def _let_the_agent_move(self) -> None:
        while self._session.seat not in (None, self._seat):
            self._log.append(self._session.let_move(self.loaded.policy, self._rng, self._names))
