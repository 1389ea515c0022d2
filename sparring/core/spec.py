"""A game's players, observation and action spaces, and traits."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from sparring.core.arrays import Array


class Head(NamedTuple):
    """One of the choices that make up an action."""

    size: int
    # The head, and its choice, without which this one is ignored.
    used_if: tuple[int, int] | None = None
    # Its choices are the first `size` of the units.
    picks_unit: bool = False


class Units(NamedTuple):
    """A flat observation ends with `number` units of `width` numbers, the first 0 if unseen."""

    number: int
    width: int


@dataclass(frozen=True)
class Spec:
    # Of one seat's observation. Three axes are rows, columns and planes.
    shape: tuple[int, ...]
    dtype: str = "float32"
    # Brings an observation's numbers to about the size of 1.
    scale: float = 1.0
    heads: tuple[Head, ...] = ()
    # With no heads, an action is this many numbers. -1 and 1 stand for the game's bounds.
    continuous: int = 0
    # Each seat's team, counted from 0. A player who is for itself is a team of one.
    teams: tuple[int, ...] = (0,)
    # A game that has not ended after this many steps is cut off.
    longest: int = 1000
    units: Units | None = None
    # What teams play for: a win by the higher return, the return itself, or a win by the seats that
    # are left at truncation. With "return" they are no rivals: one's gain need not be another's
    # loss, so a lead counts for nothing.
    result: Literal["win", "reward", "survivors", "return"] = "win"
    # The lowest and the highest return of a seat, where the game states them.
    bounds: tuple[float, float] | None = None
    simultaneous: bool = False
    hidden_information: bool = False
    # It is trained on instances of many sizes, of which `shape` and `heads` describe only one.
    variable_size: bool = False

    @cached_property
    def traits(self) -> list[str]:
        """Those that some learners cannot cope with, as a refusal names them."""
        traits = {
            "hidden information": self.hidden_information,
            "simultaneous moves": self.simultaneous and self.seats > 1,
            "continuous actions": not self.heads,
            "several action heads": len(self.heads) > 1,
            "several players in a team": self.seats > self.sides,
            "more than two sides": self.sides > 2,
            "instances of many sizes": self.variable_size,
        }
        return [trait for trait, holds in traits.items() if holds]

    @cached_property
    def seats(self) -> int:
        return len(self.teams)

    @cached_property
    def sides(self) -> int:
        return max(self.teams) + 1

    @cached_property
    def team_of(self) -> Array:
        return np.array(self.teams)

    @cached_property
    def has_rivals(self) -> bool:
        return self.sides > 1 and self.result != "return"

    @cached_property
    def is_won_or_lost(self) -> bool:
        return self.has_rivals and self.result != "reward"

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def edges(self) -> Array:
        """Head h has the choices from `edges[h]` up to `edges[h + 1]`."""
        return np.cumsum([0, *(head.size for head in self.heads)])

    @cached_property
    def choices(self) -> int:
        return int(self.edges[-1])

    @cached_property
    def width(self) -> int:
        """The numbers in an action."""
        return len(self.heads) or self.continuous

    @cached_property
    def action_type(self) -> Any:
        return np.int64 if self.heads else np.float32

    def team_means(self, by_seat: Array) -> Array:
        """[n, sides], from [n, seats]."""
        if self.teams == tuple(range(self.seats)):
            return by_seat.astype(np.float64)
        means = [by_seat[:, self.team_of == side].mean(axis=1) for side in range(self.sides)]
        return np.stack(means, axis=1)

    def results(self, scores: Array) -> Array:
        """Of rivals with these scores [n, sides]. They sum to 0: a win is 1 against each other
        side, and a return counts by how far it is above the mean."""
        if self.result == "reward":
            return np.asarray(scores - scores.mean(axis=1, keepdims=True))
        wins = np.sign(scores[:, :, None] - scores[:, None, :])
        return np.asarray(wins.sum(axis=2) / (self.sides - 1))

    def payoffs(self, returns: Array, over: Array) -> Array:
        """What each side [n, sides] has of what it plays for, given the seats' returns so far."""
        scores = self.team_means(returns)
        if not self.has_rivals:
            return scores
        return self.results(scores) * (over[:, None] if self.is_won_or_lost else 1)

    def noise(self, rng: np.random.Generator, *shape: int) -> Array:
        """[*shape, width], from which policies sample: uniform for heads, and otherwise normal."""
        draw = rng.random if self.heads else rng.standard_normal
        return draw((*shape, self.width))
