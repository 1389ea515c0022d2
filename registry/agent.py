"""The agent that programs use."""

import logging
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.bundles.player import Player
from sparring.core.errors import SparringError
from sparring.core.game import Game
from sparring.core.notation import draw_action
from sparring.core.policy import Policy
from sparring.infra import figures, progress
from sparring.registry.players import Registered, checked_player, open_registry, parse_name
from sparring.registry.versions import Version

if TYPE_CHECKING:
    from sparring.core.episode import Episode
    from sparring.games.routing.io.solution import Solution

logger = logging.getLogger("sparring")
LOOKUP_SECONDS = 5


class Agent:
    """Plays one version, which changes only in `refresh`. Made by `sparring.load`."""

    def __init__(
        self, name: str | os.PathLike[str], seed: int | None = None, *, settings: Sequence[str] = ()
    ) -> None:
        self._seed = seed
        self._settings = settings
        self._rng = np.random.default_rng(seed)
        self._follows: Registered | None = None
        found = parse_name(os.fspath(name))
        self._lookup: threading.Thread | None = None
        if isinstance(found, Registered):
            self._registry = open_registry(found.model)
            self._follows = found if isinstance(found.which, str) else None
            self._held = self._registry.require(found.model, found.which)
            found = checked_player(self._registry, self._held)
        self._take(found)

    @property
    def version(self) -> int | None:
        """None for a baseline, or a bare bundle's folder."""
        return self._serving[0].version

    @property
    def _game(self) -> Game:
        return self._serving[1]

    @property
    def _policy(self) -> Policy:
        policy: Policy = self._serving[2]
        return policy

    def policy(self, position: str) -> dict[str, float]:
        """The probability of each legal action."""
        _, game, policy = self._serving
        return game.ask(policy, position)

    def act(self, position: str) -> str:
        """An action drawn from `policy`, or from an agent that searches, its best."""
        return self._draw(self.policy(position))

    def begin(self, seat: int | str = 0) -> "Episode":
        """A seat in one new game that is seen as observations. It starts with an empty memory,
        and keeps this version whatever `refresh` does."""
        _, game, policy = self._serving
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
        from sparring.games.routing.game import require_routing
        from sparring.games.routing.io.solving import Job

        _, game, policy = self._serving
        require_routing(game, "solve")
        job = Job.of(instance, agents, samples, polish, distances)
        return job.run(policy, self._seed or 0, figures, progress.show)

    def refresh(self) -> bool:
        """Follows the stage, and says whether it had moved. Call it between games.

        If the registry cannot be read, the agent logs a warning and keeps its version.
        """
        if self._follows is None:
            return False
        try:
            version = self._look_up(self._follows)
            if version.is_same(self._held):
                return False
            self._take(checked_player(self._registry, version))
            self._held = version
        except SparringError as error:
            logger.warning("Keeping %s. %s", self._serving[0].label, error)
            return False
        return True

    def __repr__(self) -> str:
        return f"<Agent {self._serving[0].label}>"

    def _draw(self, policy: dict[str, float]) -> str:
        return draw_action(policy, self._serving[2].greedy, self._rng)

    def _look_up(self, stage: Registered) -> Version:
        """In a thread, since a server that hangs would hold MLflow's client for minutes."""
        answer: Future[Version] = Future()

        def ask() -> None:
            try:
                answer.set_result(self._registry.require(stage.model, stage.which))
            except Exception as error:
                answer.set_exception(error)

        if self._lookup and self._lookup.is_alive():
            raise SparringError("The registry has still not answered.")
        self._lookup = threading.Thread(target=ask, daemon=True)
        self._lookup.start()
        self._lookup.join(LOOKUP_SECONDS)
        if not answer.done():
            raise SparringError(f"The registry did not answer in {LOOKUP_SECONDS} s.")
        return answer.result()

    def _take(self, player: Player) -> None:
        player = player.with_settings(self._settings)
        # One assignment, so that another thread never sees half of a change.
        self._serving = player, player.recipe.make_game(), player.policy("cpu")
