"""An OpenSpiel game."""

import bisect
import contextlib
import copy
import itertools
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.episode import Translator
from sparring.core.errors import InputError
from sparring.core.policy import View
from sparring.core.settings import suggest
from sparring.core.spec import Head, Spec
from sparring.games.adapters.adapter import Adapter, Slot, library
from sparring.games.adapters.faults import Table
from sparring.games.adapters.settings import OpenSpielSettings
from sparring.games.adapters.turn_game import TurnGame


class _PlanesLast(Translator):
    def observation(self, given: Any, seat: int) -> Array:
        shape, found = self.spec.shape, np.asarray(given, np.float32)
        if len(shape) == 3:
            return found.reshape(shape[2], *shape[:2]).transpose(1, 2, 0)
        return found.reshape(shape)


class OpenSpielCopy(Adapter):
    """Where something is hidden, a player sees its information state, and so forgets nothing."""

    def __init__(self, settings: OpenSpielSettings) -> None:
        self._spiel = spiel = library("pyspiel", "open-spiel")
        if settings.id not in (known := spiel.registered_names()):
            raise InputError(
                f'OpenSpiel has no game "{settings.id}". {suggest(settings.id, known)}'
            )
        self.game = game = spiel.load_game(settings.id, settings.options)
        kind, kinds, players = game.get_type(), spiel.GameType, game.num_players()
        allies = players == 1 or kind.utility == kinds.Utility.IDENTICAL
        teams = self._read_teams(settings.teams, players)
        if kind.dynamics == kinds.Dynamics.MEAN_FIELD:
            raise InputError(f"{settings.id} is a mean-field game, and those cannot be played.")
        self.simultaneous = kind.dynamics == kinds.Dynamics.SIMULTANEOUS
        self.hidden_information = kind.information == kinds.Information.IMPERFECT_INFORMATION
        recalls = self.hidden_information or not kind.provides_observation_tensor
        view = "information_state" if recalls and kind.provides_information_state_tensor else ""
        if not (view or kind.provides_observation_tensor):
            raise InputError(f"{settings.id} gives no observation as numbers.")
        self._view = f"{view or 'observation'}_tensor"
        shape = getattr(game, f"{self._view}_shape")()
        bounds = game.min_utility(), game.max_utility()
        for_points = self.hidden_information or bounds != (-1, 1)
        opposed = kind.utility in (kinds.Utility.ZERO_SUM, kinds.Utility.CONSTANT_SUM)
        self.spec = Spec(
            (*shape[1:], shape[0]) if len(shape) == 3 else (int(np.prod(shape)),),
            heads=(Head(game.num_distinct_actions()),),
            teams=teams or ((0,) * players if allies else tuple(range(players))),
            longest=self._read_limit(settings, game.max_game_length()),
            result="return" if not opposed else "reward" if for_points else "win",
            bounds=bounds if all(map(math.isfinite, bounds)) else None,
        )
        # Such a game draws its luck itself, from a seed that it takes only as it is loaded.
        self._draws_itself = kind.chance_mode == kinds.ChanceMode.SAMPLED_STOCHASTIC
        self.takes_turns = not (self.simultaneous or self._draws_itself)
        self._has_chance = kind.chance_mode != kinds.ChanceMode.DETERMINISTIC
        self._id = settings.id
        self._translator = _PlanesLast(self.spec)

    def translator(self) -> Translator:
        return self._translator

    def reset(self, seed: int, slot: Slot) -> None:
        if self._draws_itself:
            options = _with_seed(self.game.get_parameters(), seed)
            self.game = self._spiel.load_game(self._id, options)
        self._state = self.game.new_initial_state()
        self._rng = np.random.default_rng(seed)
        self._totals = np.zeros(self.spec.seats)
        self._steps = 0
        self._pass_on(slot)

    def step(self, actions: Array, slot: Slot) -> bool:
        state = self._state
        self._steps = self._steps + 1
        if state.is_simultaneous_node():
            chosen = np.where(slot.acting, actions[:, 0], self._spiel.INVALID_ACTION)
            state.apply_actions(chosen.tolist())
        else:
            state.apply_action(int(actions[state.current_player(), 0]))
        over, totals = self._pass_on(slot), np.array(state.returns())
        slot.rewards[:] = totals - self._totals
        self._totals = totals
        return over

    def redeal(self, seat: int, rng: np.random.Generator, slot: Slot) -> bool:
        try:
            with _silenced():
                self._state = self._state.resample_from_infostate(seat, rng.random)
        except (self._spiel.SpielError, TypeError):
            return False
        self._pass_on(slot)
        return True

    def turn_game(self, slot: Slot, returns: Array) -> TurnGame:
        if not self.takes_turns:
            return super().turn_game(slot, returns)
        return _SpielGame(self, self._state, self._rng if self._has_chance else None)

    def view_of(self, states: Sequence[Any]) -> View:
        """Of the players to move in OpenSpiel's own states."""
        seats = [state.current_player() for state in states]
        rng = np.random.default_rng(0) if self._has_chance else None
        return View.of(
            np.array(list(map(self.observe, states, seats))),
            np.array([state.legal_actions_mask() for state in states], bool),
            self.spec.team_of.take(seats),
            [Table(_SpielGame(self, state, rng)) for state in states],
        )

    def observe(self, state: Any, seat: int) -> Array:
        return self._translator.observation(getattr(state, self._view)(seat), seat)

    def _pass_on(self, slot: Slot) -> bool:
        state, slot.acting[:] = self._state, False
        _draw_chance(state, self._rng)
        if state.is_terminal():
            slot.terminated[:] = True
            return True
        everyone = state.is_simultaneous_node() or self._steps >= self.spec.longest
        for seat in range(self.spec.seats) if everyone else [state.current_player()]:
            slot.observations[seat] = self.observe(state, seat)
            slot.legal[seat] = False
            slot.legal[seat, legal := state.legal_actions(seat)] = True
            slot.acting[seat] = bool(legal)
        return False


class _SpielGame(TurnGame):
    """`state` is OpenSpiel's own."""

    def __init__(self, adapter: OpenSpielCopy, state: Any, rng: Any) -> None:
        self._adapter = adapter
        self.state = state
        self._rng = rng
        self.players = adapter.spec.seats
        self.actions = adapter.spec.choices
        self.hidden_information = adapter.hidden_information

    def __deepcopy__(self, memo: dict[int, Any]) -> "_SpielGame":
        return _SpielGame(self._adapter, self.state.clone(), copy.deepcopy(self._rng, memo))

    def reset(self, rng: Any) -> None:
        self.state, self._rng = self._adapter.game.new_initial_state(), rng
        _draw_chance(self.state, rng)

    def to_move(self) -> int | None:
        return None if self.state.is_terminal() else int(self.state.current_player())

    def legal(self) -> Sequence[int]:
        return list(self.state.legal_actions())

    def observe(self, player: int) -> Array:
        return self._adapter.observe(self.state, player)

    def play(self, action: int) -> None:
        self.state.apply_action(action)
        _draw_chance(self.state, self._rng)

    def scores(self) -> Sequence[float]:
        return list(self.state.returns())

    def redeal(self, player: int, rng: Any) -> None:
        self.state = self.state.resample_from_infostate(player, rng.random)

    def action_name(self, action: int) -> str:
        return str(self.state.action_to_string(self.state.current_player(), action))

    def show(self, player: int) -> str:
        kind = self._adapter.game.get_type()
        if not self.hidden_information or self.state.is_terminal():
            return str(self.state)
        if kind.provides_information_state_string:
            return str(self.state.information_state_string(player))
        return str(self.state.observation_string(player))


def _draw_chance(state: Any, rng: np.random.Generator) -> None:
    while state.is_chance_node():
        outcomes, chances = zip(*state.chance_outcomes(), strict=True)
        edges = list(itertools.accumulate(chances[:-1]))
        state.apply_action(outcomes[bisect.bisect_right(edges, rng.random())])


def _with_seed(options: dict[str, Any], seed: int) -> dict[str, Any]:
    """A game that transforms another has that one's table among its options."""
    inner = {key: _with_seed(each, seed) for key, each in options.items() if isinstance(each, dict)}
    return options | inner | {key: seed for key in ("rng_seed", "seed") if key in options}


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """OpenSpiel prints each error that it raises, even one that only says what a game lacks."""
    kept, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    try:
        os.dup2(nowhere, 2)
        yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
        os.close(nowhere)
