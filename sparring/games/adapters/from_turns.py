"""A `sparring.TurnGame`."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.episode import Translator
from sparring.core.errors import InputError
from sparring.core.limits import MAX_SIDES
from sparring.core.spec import Head, Spec
from sparring.games.adapters.adapter import Adapter, Slot
from sparring.games.adapters.settings import Teams, TeamSettings
from sparring.games.adapters.turn_game import TurnGame


class TurnCopy(Adapter):
    takes_turns = True

    def __init__(self, game: TurnGame, settings: TeamSettings) -> None:
        self._game = game
        self.hidden_information = bool(game.hidden_information)
        self.must_end = not settings.max_steps
        self.move_timeout = game.move_timeout
        players = game.players
        if players not in range(1, MAX_SIDES + 1) or not isinstance(
            getattr(game, "actions", None), Integral
        ):
            raise InputError(
                f"A TurnGame needs players = 1 to {MAX_SIDES}, and actions = a whole number."
            )
        game.reset(np.random.default_rng(0))
        shape = np.shape(game.observe(game.to_move() or 0))
        teams = self._read_teams(_stated_teams(game, settings.teams), players)
        self.rivalry_unknown = teams is None and settings.result in ("win", "reward")
        self.spec = Spec(
            shape if len(shape) == 3 else (int(np.prod(shape)),),
            heads=(Head(int(game.actions)),),
            teams=teams or tuple(range(players)),
            longest=self._read_limit(settings, None),
            result=settings.result,
        )

    def turn_game(self, slot: Slot, returns: Array) -> TurnGame:
        return self._game

    def translator(self) -> Translator:
        return Translator(self.spec)

    def reset(self, seed: int, slot: Slot) -> None:
        self._game.reset(np.random.default_rng(seed))
        self._totals = np.zeros(self.spec.seats)
        self._steps = 0
        if self._pass_on(slot):
            raise InputError("to_move gave None before the first move.")

    def step(self, actions: Array, slot: Slot) -> bool:
        self._game.play(int(actions[slot.acting.argmax(), 0]))
        self._steps += 1
        totals = np.array(self._game.scores(), float)
        if totals.shape != self._totals.shape:
            raise InputError(f"scores must give one number for each player, not {totals.tolist()}.")
        slot.rewards[:] = totals - self._totals
        self._totals = totals
        return self._pass_on(slot)

    def redeal(self, seat: int, rng: np.random.Generator, slot: Slot) -> bool:
        if type(self._game).redeal is TurnGame.redeal:
            return False
        self._game.redeal(seat, rng)
        self._pass_on(slot)
        return True

    def _pass_on(self, slot: Slot) -> bool:
        game, spec, slot.acting[:] = self._game, self.spec, False
        if (mover := game.to_move()) is None:
            slot.terminated[:] = True
            return True
        if mover not in range(spec.seats):
            raise InputError(f"to_move must give a player, counted from 0, or None, not {mover!r}.")
        mover, legal = int(mover), list(game.legal())
        if not legal or not all(is_action(each, spec.choices) for each in legal):
            raise InputError(
                f"legal must list one or more actions from 0 to {spec.choices - 1}, not {legal}."
            )
        slot.acting[mover], slot.legal[mover] = True, False
        slot.legal[mover, legal] = True
        for seat in range(spec.seats) if self._steps >= spec.longest else [mover]:
            seen = np.asarray(game.observe(seat), np.float32)
            if seen.size != spec.size:
                raise InputError(f"observe gave {seen.size} numbers, and at first {spec.size}.")
            slot.observations[seat] = seen.reshape(spec.shape)
        return False


def is_action(given: Any, actions: int) -> bool:
    # The first test only spares the second, which is slow.
    is_whole = type(given) is int or (isinstance(given, Integral) and type(given) is not bool)
    return is_whole and 0 <= int(given) < actions


def _stated_teams(game: TurnGame, setting: Teams) -> Teams | Sequence[int]:
    """The recipe's, or else the class's. With two players, one of another form is none of ours."""
    if setting != "auto" or type(game).teams is None or (teams := game.teams) is None:
        return setting
    if np.array(teams, object).shape == (game.players,):
        return list(teams)
    if game.players > 2:
        raise InputError(f"teams must have a number for each of the {game.players} players.")
    return setting
