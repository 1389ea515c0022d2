"""Holds the version that a name means, and follows its stage or alias."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import replace
from typing import Any, NamedTuple

from sparring.bundles.levels import Levels
from sparring.bundles.player import Player
from sparring.core.errors import SparringError
from sparring.core.game import Game
from sparring.registry.players import Registered, checked_player, open_registry, parse_name, resolve
from sparring.registry.versions import Version

logger = logging.getLogger("sparring")
LOOKUP_SECONDS = 5


class Loaded(NamedTuple):
    player: Player
    game: Game
    policy: Any


class Follower:
    # One assignment changes it, so that another thread never sees half of a change.
    current: Loaded

    def __init__(
        self,
        name: str,
        level: int | None = None,
        settings: Sequence[str] = (),
        trust: bool = False,
        with_levels: bool = False,
    ) -> None:
        """`with_levels`, its player has the model's levels even at full strength."""
        self._level = level
        self._with_levels = with_levels
        self._settings = settings
        self._follows: Registered | None = None
        self._lookup: threading.Thread | None = None
        # Why the last `refresh` failed, if it did.
        self.trouble = ""
        found = parse_name(name, trust)
        if isinstance(found, Player):
            self._take(found, None)
            return
        self._registry = open_registry(found.model)
        self._follows = found if isinstance(found.which, str) else None
        self._held = resolve(self._registry, found, level, with_levels)
        self._take(checked_player(self._registry, self._held[0]), self._held[1])

    def refresh(self) -> bool:
        """Whether it has taken another version. After a failure it keeps the one that it has."""
        if self._follows is None:
            return False
        before, self.trouble = self.trouble, ""
        try:
            version, levels = self._look_up(self._follows)
            if version.is_same(self._held[0]) and levels == self._held[1]:
                return False
            self._take(checked_player(self._registry, version), levels)
            self._held = version, levels
        except SparringError as error:
            self.trouble = str(error)
            if self.trouble != before:
                logger.warning("Keeping %s. %s", self.current.player.label, error)
            return False
        return True

    def _look_up(self, stage: Registered) -> tuple[Version, Levels | None]:
        """In a thread, since a server that hangs would hold MLflow's client for minutes."""
        answer: Future[tuple[Version, Levels | None]] = Future()

        def ask() -> None:
            try:
                answer.set_result(resolve(self._registry, stage, self._level, self._with_levels))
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

    def _take(self, player: Player, levels: Levels | None) -> None:
        # The level comes last, so that its search is the one that was measured.
        player = replace(player, levels=levels or player.levels).with_settings(self._settings)
        player = player.at_level(self._level)
        self.current = Loaded(player, player.recipe.make_game(), player.policy("cpu"))
