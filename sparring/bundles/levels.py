"""Levels: easier settings of one version, as measured."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

import pydantic

from sparring.core.errors import InputError
from sparring.core.formats import Format

LEVELS_FORMAT = Format("levels", 1)


@dataclass(frozen=True)
class Level:
    # From 0 for none to 1 for random play.
    noise: float
    # Changes to the recipe, as `key=value`, which lessen its search. They can name no code.
    settings: list[Annotated[str, pydantic.Field(pattern=r"^learner\.[\w.]+=\d+$")]]
    # Over random play, with its 95% interval.
    elo: float
    low: float
    high: float
    # Its share of the points against the level below.
    score: float | None


@dataclass(frozen=True)
class Levels:
    """The easiest first. The last is the agent as it is."""

    levels: list[Level]
    # Between each two.
    games: int

    def stored(self) -> dict[str, Any]:
        return LEVELS_FORMAT.stamp(asdict(self))


def read_levels(stored: dict[str, Any] | None, label: str) -> Levels | None:
    return None if stored is None else LEVELS_FORMAT.read(Levels, stored, label)


def level_of(levels: Levels | None, number: int, label: str) -> Level:
    if levels is None:
        raise InputError(f"{label} has no levels yet. Measure them: sparring levels {label}")
    count = len(levels.levels)
    if isinstance(number, bool) or not isinstance(number, int) or not 1 <= number <= count:
        raise InputError(f"{label} has the levels 1 to {count}, and not {number!r}.")
    return levels.levels[number - 1]
