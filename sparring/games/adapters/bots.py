"""A user's own bot, as a policy."""

from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.core.own_files import short_name, split_arguments
from sparring.core.plugins import find_class
from sparring.core.policy import Decision, Policy, View
from sparring.games.adapters.copying import Chance
from sparring.games.adapters.faults import Hung, Table, fault, time_limit
from sparring.games.adapters.from_turns import is_action
from sparring.games.adapters.turn_game import TurnGame


class Bot(Policy):
    """One instance plays all tables, in any order."""

    # It may be. So a match with another that is greedy begins with random moves.
    greedy = True

    def __init__(self, name: str, redeals_luck: bool) -> None:
        self._redeals_luck = redeals_luck
        self._label = f"The bot {short_name(name)}"
        class_name, arguments, named = split_arguments(name)
        kind = find_class("bot", class_name)
        if not callable(getattr(kind, "act", None)):
            raise InputError(f"{self._label} needs a method act(self, game, rng).")
        try:
            with time_limit(getattr(kind, "move_timeout", TurnGame.move_timeout)):
                self._bot = kind(*arguments, **named)
        except (Exception, SystemExit, Hung) as error:
            raise fault(self._label, error, "as it was made") from error
        self._timeout = getattr(self._bot, "move_timeout", TurnGame.move_timeout)

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        if view.tables is None:
            raise InputError(f"{self._label} needs the game itself, and not an observation.")
        seeds = (noise[:, 0] * 2**31).astype(np.int64).tolist()
        moves = list(map(self._move, view.tables, view.legal, seeds))
        return Decision(np.array(moves)[:, None], np.zeros(len(moves), np.float32), memory)

    def _move(self, table: Table, legal: Array, seed: int) -> int:
        game = (chance := Chance(seed)).detach(table.game)
        if self._redeals_luck:
            game.redeal(game.to_move() or 0, chance.rng)
        try:
            with time_limit(self._timeout):
                move: Any = self._bot.act(game, np.random.default_rng(seed))
            if not (is_action(move, len(legal)) and legal[move]):
                allowed = np.flatnonzero(legal).tolist()
                raise InputError(
                    f"it played {move!r:.60}, and the legal actions are the numbers {allowed}."
                )
        except (Exception, SystemExit, Hung) as error:
            place = f"{table.where()}, and with {seed} as the seed of its own rng"
            raise fault(self._label, error, place) from error
        return int(move)
