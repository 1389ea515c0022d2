"""The agent that programs use."""

import os
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.core.notation import draw_action
from sparring.infra import figures, progress
from sparring.registry.follower import Follower, Loaded

if TYPE_CHECKING:
    from sparring.core.episode import Episode
    from sparring.games.routing.io.solution import Solution


class Agent:
    """Plays one version, which changes only in `refresh`. Made by `sparring.load`."""

    def __init__(
        self,
        name: str | os.PathLike[str],
        seed: int | None = None,
        level: int | None = None,
        trust: bool = False,
    ) -> None:
        self._seed = seed
        self._rng = np.random.default_rng(seed)
        self._follower = Follower(os.fspath(name), level, trust=trust)

    @property
    def version(self) -> int | None:
        """None for a baseline, or a bare bundle's folder."""
        return self._follower.current.player.version

    def policy(self, position: str) -> dict[str, float]:
        """The probability of each legal action."""
        _, game, policy = self._follower.current
        return game.ask(policy, position)

    def act(self, position: str) -> str:
        """An action drawn from `policy`, or from an agent that searches, its best."""
        return self._draw(self.policy(position))

    def begin(self, seat: int | str = 0) -> "Episode":
        """A seat in one new game that is seen as observations. It starts with an empty memory,
        and keeps this version whatever `refresh` does."""
        _, game, policy = self._follower.current
        return game.episode(policy, seat, self._rng)

    def solve(
        self,
        instance: Any,
        agents: int,
        *,
        samples: int = 1,
        polish: float | str | None = None,
        distances: str = "file",
    ) -> "Solution":
        """Routes for a file, or for what a JSON file would hold, such as a list of points.

        One sample is the greedy solution. `polish` is seconds of local search, or like "5s".
        """
        loaded = self._follower.current
        return solve_with(loaded, self._seed or 0, instance, agents, samples, polish, distances)

    def refresh(self) -> bool:
        """Follows the stage, and says whether it had moved. Call it between games.

        If the registry cannot be read, the agent logs a warning and keeps its version.
        """
        return self._follower.refresh()

    def __repr__(self) -> str:
        return f"<Agent {self._follower.current.player.label}>"

    def _draw(self, policy: dict[str, float]) -> str:
        return draw_action(policy, self._follower.current.policy.greedy, self._rng)


def solve_with(
    loaded: Loaded,
    seed: int,
    instance: Any,
    agents: int,
    samples: int,
    polish: float | str | None,
    distances: str = "file",
) -> "Solution":
    from sparring.games.routing.game import require_routing
    from sparring.games.routing.io.solving import Job

    require_routing(loaded.game, "solve")
    job = Job.of(instance, agents, samples, polish, distances)
    return job.run(loaded.policy, seed, figures, progress.show)
