"""An outside game, which is written one environment at a time, and many of them as a `State`."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.episode import Translator
from sparring.core.errors import InputError
from sparring.core.spec import Spec
from sparring.core.state import BufferedState
from sparring.games.adapters.faults import Hung, Table, fault, time_limit, where
from sparring.games.adapters.settings import MAX_STEPS, OutsideSettings, Teams
from sparring.games.adapters.turn_game import TurnGame


class Slot(NamedTuple):
    """One copy's part [seats, ...] of the arrays of `State`."""

    observations: Array
    legal: Array
    acting: Array
    rewards: Array
    terminated: Array


class SingleEnv(ABC):
    spec: Spec
    # The seconds after which a step is taken to hang; 0 is no limit.
    move_timeout = 0.0
    # One player moves at a time, by one discrete action, so it has a `turn_game`.
    takes_turns = False

    @abstractmethod
    def reset(self, seed: int, slot: Slot) -> None: ...

    @abstractmethod
    def step(self, actions: Array, slot: Slot) -> bool:
        """Takes actions [seats, width], and says whether the game is over."""

    def redeal(self, seat: int, rng: np.random.Generator, slot: Slot) -> bool:
        return False

    def turn_game(self, slot: Slot, returns: Array) -> TurnGame:
        """The game as it stands, with its own part of the state."""
        raise InputError("Only a game in which players move one at a time can be copied.")

    def close(self) -> None:  # noqa: B027
        """Lets go of windows and the like."""


class Serial(BufferedState):
    """A copy is made when it is first reset. `spec` takes the place of each copy's own."""

    def __init__(
        self,
        make: Callable[[], SingleEnv],
        count: int,
        spec: Spec | None = None,
        name: str = "The game",
    ) -> None:
        first = make()
        super().__init__(spec or first.spec, count)
        first.spec = self.spec
        self._make = make
        self._name = name
        self._timeout = first.move_timeout
        self._copies = {0: first}
        arrays = [getattr(self, name) for name in Slot._fields]
        self._slots = [Slot(*views) for views in zip(*arrays, strict=True)]
        # With which a fault can be repeated.
        self._seeds = [0] * count
        self._moves: list[list[int]] = [[] for _ in range(count)]

    def redeal(self, row: int, seat: int, rng: np.random.Generator) -> bool:
        return self._copies[row].redeal(seat, rng, self._slots[row])

    def table(self, row: int) -> Table:
        game = self._copies[row].turn_game(self._slots[row], self.returns[row])
        return Table(game, self._seeds[row], self._moves[row])

    def close(self) -> None:
        for copy in self._copies.values():
            copy.close()

    def _reset(self, rows: Array, seeds: Array) -> None:
        with time_limit(self._timeout) as restart:
            for row, seed in zip(rows.tolist(), seeds.tolist(), strict=True):
                restart()
                self._seeds[row], self._moves[row] = seed, []
                try:
                    if row not in self._copies:
                        self._copies[row] = self._make()
                        self._copies[row].spec = self.spec
                    self._copies[row].reset(seed, self._slots[row])
                except (Exception, Hung) as error:
                    raise fault(self._name, error, where(seed, [])) from error

    def _step(self, rows: Array, actions: Array) -> None:
        copies, slots, over = self._copies, self._slots, self.over
        if not self._copies[0].takes_turns:
            try:
                for at, row in enumerate(rows.tolist()):
                    over[row] = copies[row].step(actions[at], slots[row])
            except Exception as error:
                place = f"with seed {self._seeds[row]}, in step {self.steps[row] + 1}"
                raise fault(self._name, error, place) from error
            return
        moves = actions[np.arange(len(rows)), self.acting[rows].argmax(axis=1), 0].tolist()
        with time_limit(self._timeout) as restart:
            for at, row in enumerate(rows.tolist()):
                restart()
                self._moves[row].append(moves[at])
                try:
                    over[row] = copies[row].step(actions[at], slots[row])
                except (Exception, Hung) as error:
                    place = where(self._seeds[row], self._moves[row])
                    raise fault(self._name, error, place) from error


class Adapter(SingleEnv):
    simultaneous = False
    hidden_information = False
    # A game that has to be truncated is then a fault in its rules.
    must_end = False
    # Its teams were guessed from its agents' names.
    teams_by_name = False
    # They were found from its rewards.
    teams_inferred = False
    # What neither the game nor the user states is found by playing: see `survey`.
    limit_unknown = False
    teams_unknown = False
    rivalry_unknown = False

    @abstractmethod
    def translator(self) -> Translator: ...

    def _read_limit(self, settings: OutsideSettings, own: int | None) -> int:
        self.limit_unknown = not (settings.max_steps or own)
        return settings.max_steps or int(own or MAX_STEPS)

    def _read_teams(self, teams: Teams | Sequence[int], seats: int) -> tuple[int, ...] | None:
        """None where they are to be guessed."""
        if isinstance(teams, str):
            self.teams_unknown = teams == "auto"
            return {"one": (0,) * seats, "each": tuple(range(seats))}.get(teams)
        if len(teams) != seats:
            raise InputError(f"game.teams must have a number for each of the {seats} agents.")
        return numbered(teams)


def numbered(teams: Sequence[Any]) -> tuple[int, ...]:
    """From 0, in the order in which they first come."""
    return tuple(map(list(dict.fromkeys(teams)).index, teams))


def layers(env: Any) -> Iterator[Any]:
    """An environment and those that it wraps, since not every wrapper hands attributes on."""
    seen = set()
    while env is not None and id(env) not in seen:
        seen.add(id(env))
        yield env
        held = vars(env)
        env = held.get("env", held.get("aec_env"))


def mask_holder(env: Any) -> Any:
    """The outermost layer that has `action_masks`, if one does."""
    return next((each for each in layers(env) if hasattr(each, "action_masks")), None)


def library(module: str, package: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f"{error}. Install it: pip install {package}") from None
