"""`play`: a person against an agent, in any game that has a session."""

import itertools
import secrets
import sys
from typing import Any, NamedTuple

import numpy as np

from sparring.cli.terminal import Terminal
from sparring.core.errors import InputError
from sparring.core.notation import Playable, Session
from sparring.core.seeds import derive_seed
from sparring.games.adapters.faults import Fault
from sparring.registry.follower import Follower

_LONGEST_LINE = 200


class PlayOptions(NamedTuple):
    agent: str
    seat: int | None
    games: int | None
    hints: bool
    seed: int | None
    json: bool
    level: int | None = None


def play_games(arguments: PlayOptions, terminal: Terminal) -> dict[str, Any]:
    seed = secrets.randbits(63) if arguments.seed is None else arguments.seed
    agent = Follower(arguments.agent, arguments.level)
    game = agent.current.game
    if not isinstance(game, Playable):
        raise InputError(f"{game.name} cannot be played by hand.")
    if arguments.seat is not None and arguments.seat >= game.spec.seats:
        raise InputError(f"--seat must be from 0 to {game.spec.seats - 1}, not {arguments.seat}.")
    rng = np.random.default_rng(derive_seed(seed, "agent"))
    table, results = _Table(agent, rng, terminal, arguments), list[float]()
    try:
        for number in range(arguments.games) if arguments.games else itertools.count():
            if number and agent.refresh():
                table.tell(f"\nThe stage has moved: you now face v{agent.current.player.version}.")
            seat = number % game.spec.seats if arguments.seat is None else arguments.seat
            session = game.begin(derive_seed(seed, number))
            table.tell(f"\n=== Game {number + 1}: you are in seat {seat} ===")
            results.append(table.play(session, seat, game.seat_names(seat)))
            outcome = "win" if results[-1] > 0 else "lose" if results[-1] else "draw"
            amount = f" {round(abs(results[-1]), 3):,.10g}" if results[-1] else ""
            table.tell(f"You {outcome}{amount}. In all: {round(sum(results), 3):+,.10g}")
    except (EOFError, KeyboardInterrupt, BrokenPipeError):
        pass
    return {
        "version": agent.current.player.version,
        "games": len(results),
        "total": sum(results),
        "seed": seed,
    }


class _Table:
    def __init__(
        self, agent: Follower, rng: np.random.Generator, terminal: Terminal, arguments: PlayOptions
    ) -> None:
        self._agent = agent
        self._rng = rng
        self._terminal = terminal
        self._arguments = arguments

    def tell(self, text: str, end: str = "\n") -> None:
        self._terminal.tell(text, not self._arguments.json, end)

    def play(self, session: Session, seat: int, names: list[str]) -> float:
        while session.seat is not None:
            if session.seat != seat:
                self.tell(session.let_move(self._agent.current.policy, self._rng, names))
                continue
            self.tell(f"\n{session.show(seat, names)}")
            if self._arguments.hints:
                self._hint(session)
            self.tell(f"you: {self._take_move(session)}")
        self.tell(f"\n{session.show(seat, names)}")
        return session.result(seat)

    def _take_move(self, session: Session) -> str:
        while True:
            self.tell(f"{session.choices()}, ? hint, q quit > ", end="")
            line = sys.stdin.buffer.readline()
            typed = line[:_LONGEST_LINE].decode("utf-8-sig", "replace").strip()
            if not line or not sys.stdin.isatty():
                self.tell("")
            if not line:
                raise EOFError
            try:
                # First, since a game may have a move of any name.
                return session.play(typed)
            except Fault:
                raise
            except InputError as error:
                if typed.lower() in ("q", "quit", "exit"):
                    raise EOFError from None
                if typed in ("?", "hint"):
                    self._hint(session)
                else:
                    self.tell(str(error))

    def _hint(self, session: Session) -> None:
        policy = session.advice(self._agent.current.policy)
        likely = sorted((a for a in policy if policy[a] >= 0.005), key=lambda a: -policy[a])
        self.tell("hint: " + ", ".join(f"{session.describe(a)} ({policy[a]:.0%})" for a in likely))
