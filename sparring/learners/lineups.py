"""Who plays in self-play besides the learner: the league's versions and bots, or a teacher."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.learner import Opponent
from sparring.core.records import Batch
from sparring.core.spec import Spec
from sparring.core.trajectory_records import ALL_SIDES, TEACHER

# Each is one more call of a net at every step.
RIVALS_AT_ONCE = 2
# Of a teacher's moves, the share that is replaced by a random one, so that it also shows what to do
# in positions that it would never reach.
TEACHER_NOISE = 0.15
# A teacher is slow, so its games are trained on this many times as much as others.
IMITATION_REUSE = 8


class Lineup(NamedTuple):
    rivals: list[Opponent]
    # Who has each seat [games, seats]: 0 is the learner, and the rivals follow.
    players: Array
    # For each game, the learner's team and its rival's version.
    sides: Array
    versions: Array


def draw_lineup(
    league: Sequence[Opponent], spec: Spec, count: int, rng: np.random.Generator
) -> Lineup:
    """In a game of the league the learner has one team, and one rival has all the others."""
    rivals, met, sides = list[Opponent](), np.zeros(count, np.int64), np.full(count, ALL_SIDES)
    if league:
        shares = np.array([each.share for each in league])
        drawn = rng.choice(len(league), RIVALS_AT_ONCE, p=shares / shares.sum())
        rivals = [league[index] for index in dict.fromkeys(drawn)]
        against = rng.random(count) < shares.sum()
        met = against * rng.integers(1, len(rivals) + 1, size=count)
        sides[against] = rng.integers(spec.sides, size=against.sum())
    versions = np.take([0, *(each.version for each in rivals)], met)
    return Lineup(rivals, met[:, None] * (sides[:, None] != spec.team_of), sides, versions)


def is_teachers(batch: Batch) -> bool:
    return bool((batch.records["opponent"].to_numpy() == TEACHER).all())
