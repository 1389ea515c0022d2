"""What a routing policy is, how the best of many solutions is found, and the scripted baseline."""

from abc import abstractmethod

import numpy as np

from sparring.core.arrays import Array
from sparring.core.policy import Decision, Policy, View
from sparring.games.routing.fleet import Fleet, Scorer, legal_moves, roll_out
from sparring.games.routing.instances import MAX_POINTS, Frame, Instances, frame_of, tour_lengths
from sparring.games.routing.state import RoutingState

MAX_SAMPLES = 100_000
# Samples take these views in turn. A net solves each in its own way, which no temperature does.
_VIEWS = ((0.0, False), (0.0, True), (0.4, False), (0.4, True))
# Samples are drawn in blocks with their own seeds, so that more of them only add to the first.
_BLOCK = 128
# Solutions built in step. More would fall out of a core's cache.
_ROWS = 512
_MOST_DISTANCES = 1 << 21


class RoutePolicy(Policy):
    greedy = True
    most_points = MAX_POINTS
    # For sampling. At 0 the policy has only one solution to give.
    temperature = 1.0

    @abstractmethod
    def scorer(self, frame: Frame) -> Scorer: ...

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        assert isinstance(view.state, RoutingState)
        options, logits = self.scorer(view.state.frame(view.rows))(view.state.fleet(view.rows))
        best = np.where(options >= 0, logits, -np.inf)[:, 0].argmax(axis=1)
        # Where every logit is minus infinity, the first option is the depot.
        points = options[np.arange(len(best)), 0, best]
        return Decision(points[:, None].astype(np.int64), np.zeros(len(best)), memory)

    def best_tours(self, instances: Instances, samples: int = 1, seed: int = 0) -> Array:
        """The best [instances, moves] of so many solutions. The first of each view is greedy."""
        samples = samples if self.temperature else 1
        count, size, _ = instances.points.shape
        together = max(1, _MOST_DISTANCES // size**2)
        # Few instances are solved in all their views at once, so that each step has more to do.
        views = min(samples, len(_VIEWS)) if together >= len(_VIEWS) else 1
        rows = _ROWS // -(-min(samples, _BLOCK) // len(_VIEWS))
        at_once = max(1, min(rows, together) // views)
        parts = (slice(first, first + at_once) for first in range(0, count, at_once))
        return np.concatenate(
            [self._best(instances.part(part), samples, seed, part.start, views) for part in parts]
        )

    def longest(self, instances: Instances, samples: int = 1, seed: int = 0) -> Array:
        best = self.best_tours(instances, samples, seed)
        return np.asarray(tour_lengths(instances, best[:, None]).max(axis=(1, 2)))

    def _best(
        self, instances: Instances, samples: int, seed: int, first_row: int, views: int
    ) -> Array:
        frame, rows = frame_of(instances), range(len(instances.points))
        best = np.zeros((len(rows), instances.moves), np.int16)
        lowest = np.full(len(rows), np.inf)
        for sides in np.arange(min(samples, len(_VIEWS))).reshape(-1, views).tolist():
            seen = _side_by_side([frame.turned(*_VIEWS[side]) for side in sides])
            score = self.scorer(seen)
            for block in range(0, samples - sides[0], _BLOCK):
                numbers = np.arange(block + sides[0], min(samples, block + _BLOCK), len(_VIEWS))
                shape = len(numbers), instances.moves
                seeds = ([seed, first_row + row, block + side] for side in sides for row in rows)
                noise = np.stack([np.random.default_rng(each).random(shape) for each in seeds])
                temperature = self.temperature * (numbers >= len(_VIEWS))
                built = roll_out(seen, score, temperature, noise).tours
                for ahead, tours in enumerate(np.split(built, views)):
                    costs = tour_lengths(instances, tours).max(axis=2)
                    costs[:, numbers + ahead >= samples] = np.inf
                    better = costs.min(axis=1) < lowest
                    best[better] = tours[rows, costs.argmin(axis=1)][better]
                    lowest = np.minimum(lowest, costs.min(axis=1))
        return best


def _side_by_side(views: list[Frame]) -> Frame:
    """As one frame of more instances. A single one is not copied, since it may be huge."""
    if len(views) == 1:
        return views[0]
    points, distances, agents = zip(*views, strict=True)
    return Frame(np.concatenate(points), np.concatenate(distances), agents[0])


class Nearest(RoutePolicy):
    """Each agent takes the nearest city that is left, and goes home when there is none."""

    temperature = 0.0

    def scorer(self, frame: Frame) -> Scorer:
        rows = np.arange(len(frame.points))[:, None]
        points = np.arange(frame.points.shape[1])

        def score(fleet: Fleet) -> tuple[Array, Array]:
            here = np.take_along_axis(fleet.at, fleet.mover[..., None], axis=2)[..., 0]
            logits = -frame.distances[rows, here].astype(np.float32)
            logits[..., 0] = -np.inf
            return np.where(legal_moves(fleet), points, -1), logits

        return score
