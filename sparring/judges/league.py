"""A league's arithmetic: who is in it, how a new version is rated, and whom it plays next."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.formats import Format, Malformed
from sparring.judges import elo

LEAGUE_FORMAT = Format("league", 1)
# So that a member that has been beaten is still met now and then.
_LEAST_LOSSES = 0.1


@dataclass(frozen=True)
class LeagueRating:
    """A version's rating, and its share of the points against each member that it met."""

    rating: float
    members: list[int]
    scores: list[float]

    def to_tag(self) -> dict[str, Any]:
        return LEAGUE_FORMAT.stamp(asdict(self))

    @classmethod
    def from_tag(cls, tag: Mapping[str, Any]) -> "LeagueRating | None":
        """None for one that is missing, or was edited past reading."""
        try:
            stored = LEAGUE_FORMAT.read(cls, tag, "A version")
        except Malformed:
            return None
        return stored if len(stored.members) == len(stored.scores) else None


def thinned(versions: Sequence[int], size: int) -> list[int]:
    """Keeps the newest, the first, and between them versions that lie further apart with age."""
    kept = sorted(versions)
    while len(kept) > max(size, 2):
        ages = np.log(kept[-1] + 1 - np.array(kept))
        del kept[1 + int(np.argmin(ages[:-2] - ages[2:]))]
    return kept[-size:]


def rating_of(scores: Array, ratings: Array, games: int) -> float:
    """The likeliest rating, given `games` against each member. One draw is added to the games
    against the newest, or a version that won them all would have no rating."""
    counts = np.full(len(scores), float(games))
    points, counts[-1] = counts @ scores + 0.5, games + 1
    return elo.rating_of(points, counts, ratings)


def shares(scores: Array, power: float) -> Array:
    """Of the league's games, those against each member: more for one that takes more points."""
    odds = np.maximum(1 - scores, _LEAST_LOSSES) ** power
    return np.asarray(odds / odds.sum())
