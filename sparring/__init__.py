"""Sparring turns self-play into ever better, proven, versioned agents."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from sparring.core.errors import InputError, SparringError
from sparring.games.adapters.turn_game import TurnGame

if TYPE_CHECKING:
    from sparring.games.poker.spots.spot import SolvedSpot
    from sparring.registry.agent import Agent

__all__ = ["InputError", "SparringError", "TurnGame", "load", "solve_spot"]


def load(
    name: str | os.PathLike[str],
    seed: int | None = None,
    *,
    level: int | None = None,
    trust: bool = False,
) -> "Agent":
    """An agent such as `leduc`, `leduc@staging`, `leduc@7` or `leduc:uniform`, or a bundle's
    folder. `seed` makes its moves repeat. Starts no Ray and no Prefect.

    `level` is one of those that `sparring levels` has measured. An export that carries code is
    loaded only with `trust`.
    """
    from sparring.registry.agent import Agent

    return Agent(name, seed, level, trust)


def solve_spot(
    *,
    board: str,
    pot: float,
    stack: float,
    bets: Sequence[float],
    oop_range: str | Mapping[str, float],
    ip_range: str | Mapping[str, float],
    big_blind: float | None = None,
    accuracy: float | None = None,
) -> "SolvedSpot":
    """A heads-up turn or river spot, to an exploitability of `accuracy` percent of the pot."""
    from sparring.games.poker.spots.spot import Spot

    return Spot(board, pot, stack, bets, oop_range, ip_range, big_blind).solve(accuracy)
