"""The agent that programs use."""

import logging
import os

import numpy as np

from sparring.errors import SparringError
from sparring.player import Player
from sparring.registry.players import Registered, fetch_player, open_registry, parse_name

logger = logging.getLogger("sparring")


class Agent:
    """Plays one version, which changes only in `refresh`. Made by `sparring.load`."""

    def __init__(self, name: str | os.PathLike[str], seed: int | None = None) -> None:
        self._rng = np.random.default_rng(seed)
        self._follows: Registered | None = None
        found = parse_name(os.fspath(name))
        if isinstance(found, Registered):
            self._registry = open_registry(found.model)
            self._follows = found if isinstance(found.which, str) else None
            found = fetch_player(self._registry, self._registry.require(found.model, found.which))
        self._take(found)

    @property
    def version(self) -> int | None:
        """None for a baseline or a folder."""
        return self._serving[0].version

    def policy(self, position: str) -> dict[str, float]:
        """The probability of each legal action."""
        _, game, policy = self._serving
        return game.ask(policy, position)

    def act(self, position: str) -> str:
        """An action drawn from `policy`."""
        policy = self.policy(position)
        return list(policy)[self._rng.choice(len(policy), p=list(policy.values()))]

    def refresh(self) -> bool:
        """Follows the stage, and says whether it had moved. Call it between games.

        If the registry cannot be read, the agent logs a warning and keeps its version.
        """
        if self._follows is None:
            return False
        try:
            version = self._registry.require(self._follows.model, self._follows.which)
            if version.number == self.version:
                return False
            self._take(fetch_player(self._registry, version))
        except SparringError as error:
            logger.warning("Keeping %s. %s", self._serving[0].label, error)
            return False
        return True

    def __repr__(self) -> str:
        return f"<Agent {self._serving[0].label}>"

    def _take(self, player: Player) -> None:
        # One assignment, so that another thread never sees half of a change.
        self._serving = player, player.recipe.make_game(), player.policy("cpu")
