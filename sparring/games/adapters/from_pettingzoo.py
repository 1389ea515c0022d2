"""A PettingZoo environment, in which agents act at once or in turn."""

import copy
import inspect
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.games.adapters.adapter import Adapter, Slot, layers, library, mask_holder, numbered
from sparring.games.adapters.settings import MAX_STEPS, PettingZooSettings, TeamSettings
from sparring.games.adapters.spaces import SpaceTranslator
from sparring.games.adapters.turn_game import TurnGame

# They never change, and are slow to copy.
_SPACES = ("observation_space", "observation_spaces", "action_space", "action_spaces")


def make_pettingzoo(settings: PettingZooSettings) -> Adapter:
    if not all(part.isidentifier() for part in settings.id.split(".")):
        zoo = library("pettingzoo", "pettingzoo")
        kind = "parallel" if settings.id in zoo.parallel_registry else "aec"
        return pettingzoo_copy(zoo.make(kind, settings.id, **settings.options), settings)
    package = settings.id.partition(".")[0]
    module = library(settings.id, package)
    if not (make := getattr(module, "parallel_env", None) or getattr(module, "env", None)):
        raise InputError(f"{settings.id} has neither parallel_env nor env.")
    return pettingzoo_copy(make(**settings.options), settings)


def pettingzoo_copy(env: Any, settings: TeamSettings) -> Adapter:
    return (_InTurn if hasattr(env, "agent_iter") else _AtOnce)(env, settings)


class _Agents(Adapter):
    def __init__(self, env: Any, settings: TeamSettings) -> None:
        self._env = env
        self._names = list(env.possible_agents)
        self._seats = {name: seat for seat, name in enumerate(self._names)}
        self.hidden_information = settings.hidden_information
        teams = self._read_teams(settings.teams, len(self._names))
        self.teams_by_name = teams is None
        self.rivalry_unknown = teams is None and settings.result in ("win", "reward")
        # It cuts its own games off, so this need only be no lower. A cycle is a step of each agent.
        cycles = next(filter(None, (getattr(e, "max_cycles", None) for e in layers(env))), 0)
        own = max(MAX_STEPS, cycles * len(self._names)) if 0 < cycles < math.inf else None
        self._translator = SpaceTranslator(
            self._names,
            [env.observation_space(name) for name in self._names],
            [env.action_space(name) for name in self._names],
            settings,
            teams=teams or _teams(self._names),
            longest=self._read_limit(settings, own),
            result=settings.result,
        )
        self.spec = self._translator.spec

    def translator(self) -> SpaceTranslator:
        return self._translator

    def close(self) -> None:
        self._env.close()

    def _begin(self, slot: Slot) -> None:
        self._holder = mask_holder(self._env)
        method = getattr(self._holder, "action_masks", None)
        self._takes_agent = callable(method) and bool(inspect.signature(method).parameters)
        # An agent that has yet to join is like one that has yet to respawn.
        slot.terminated[:] = [name not in self._env.agents for name in self._names]

    def _show(self, seat: int, observation: Any, info: Any, slot: Slot) -> None:
        slot.observations[seat] = self._translator.observation(observation, seat)
        asked = self._ask_mask(seat) if self._holder is not None and slot.acting[seat] else None
        slot.legal[seat] = self._translator.legal(seat, observation, info, asked)

    def _ask_mask(self, seat: int) -> Any:
        """`action_masks` takes an agent, or gives all agents' masks, or that of the one to act."""
        name, found = self._names[seat], self._holder.action_masks
        if callable(found):
            found = found(name) if self._takes_agent else found()
        if isinstance(found, Mapping) and any(key in self._seats for key in found):
            return found.get(name)
        return found


class _AtOnce(_Agents):
    simultaneous = True

    def reset(self, seed: int, slot: Slot) -> None:
        observations, infos = self._env.reset(seed=seed)
        self._begin(slot)
        self._show_all(observations, infos, slot)

    def step(self, actions: Array, slot: Slot) -> bool:
        env, seats, translate = self._env, self._seats, self._translator.action
        chosen = {name: translate(actions[seats[name]], seats[name]) for name in env.agents}
        observations, rewards, ended, cut_off, infos = env.step(chosen)
        slot.rewards[:] = [rewards.get(name, 0) for name in self._names]
        for name in chosen:
            slot.terminated[seats[name]] = ended.get(name, False)
        for name in env.agents:
            if ended.get(name) and name in chosen:
                raise InputError(f"{name} has terminated, and is still among the agents to act.")
            slot.terminated[seats[name]] = False
        self._show_all(observations, infos, slot)
        return all(cut_off.get(name) for name in env.agents)

    def _show_all(self, observations: Any, infos: Any, slot: Slot) -> None:
        if blind := [name for name in self._env.agents if name not in observations]:
            raise InputError(f"{blind[0]} is to act, and was given no observation.")
        slot.acting[:] = False
        slot.acting[[self._seats[name] for name in self._env.agents]] = True
        for name, observation in observations.items():
            if name in self._seats and not slot.terminated[self._seats[name]]:
                self._show(self._seats[name], observation, infos.get(name), slot)


class _InTurn(_Agents):
    def __init__(self, env: Any, settings: TeamSettings) -> None:
        super().__init__(env, settings)
        self.takes_turns = len(self.spec.heads) == 1

    def turn_game(self, slot: Slot, returns: Array) -> TurnGame:
        if not self.takes_turns:
            return super().turn_game(slot, returns)
        return _ZooGame(self, slot, returns)

    def reset(self, seed: int, slot: Slot) -> None:
        self._env.reset(seed=seed)
        self._begin(slot)
        self._pass_on(slot)

    def step(self, actions: Array, slot: Slot) -> bool:
        seat = self._seats[self._env.agent_selection]
        self._env.step(self._translator.action(actions[seat], seat))
        slot.rewards[:] = [self._env.rewards.get(name, 0) for name in self._names]
        return self._pass_on(slot)

    def _pass_on(self, slot: Slot) -> bool:
        """To the next agent that has a choice to make. Those that are done must first be let go."""
        env, slot.acting[:] = self._env, False
        while env.agents:
            seat = self._seats[name := env.agent_selection]
            slot.terminated[seat] = env.terminations[name]
            slot.acting[seat] = not (env.terminations[name] or env.truncations[name])
            self._show(seat, env.observe(name), env.infos.get(name), slot)
            if slot.acting[seat]:
                return False
            env.step(None)
        return True


class _ZooGame(TurnGame):
    """`env` is PettingZoo's own."""

    def __init__(self, adapter: _InTurn, slot: Slot, totals: Array) -> None:
        self._adapter = adapter
        self._slot = slot
        self._totals = totals
        self.env = adapter._env
        self.players = adapter.spec.seats
        self.actions = adapter.spec.choices
        self.hidden_information = adapter.hidden_information

    def __deepcopy__(self, memo: dict[int, Any]) -> "_ZooGame":
        # Layer by layer, since PettingZoo's own way to be copied makes a game that has not begun.
        for layer in layers(self.env):
            memo[id(layer)] = object.__new__(type(layer))
            memo |= {id(each): each for name, each in vars(layer).items() if name in _SPACES}
        for layer in layers(self.env):
            vars(memo[id(layer)]).update(copy.deepcopy(vars(layer), memo))
        adapter = copy.copy(self._adapter)
        adapter._env = memo[id(self.env)]
        adapter._holder = memo.get(id(adapter._holder))
        return _ZooGame(adapter, Slot(*(each.copy() for each in self._slot)), self._totals.copy())

    def reset(self, rng: Any) -> None:
        self._adapter.reset(int(rng.integers(2**31)), self._slot)
        self._totals[:] = 0

    def to_move(self) -> int | None:
        return int(self._slot.acting.argmax()) if self._slot.acting.any() else None

    def legal(self) -> Sequence[int]:
        return list(np.flatnonzero(self._slot.legal[self._slot.acting.argmax()]).tolist())

    def observe(self, player: int) -> Array:
        return np.array(self._slot.observations[player])

    def play(self, action: int) -> None:
        self._adapter.step(np.full((self.players, 1), action), self._slot)
        self._totals += self._slot.rewards

    def scores(self) -> Sequence[float]:
        return list(self._totals)

    def show(self, player: int) -> str:
        if self.env.render_mode == "ansi" and not self.hidden_information:
            return str(self.env.render())
        seen = self.observe(player)
        return str(seen.transpose(2, 0, 1) if seen.ndim == 3 else seen)


def _teams(names: Sequence[Any]) -> tuple[int, ...]:
    """A guess, which is then held against the rewards."""
    stems = [re.sub(r"[_\- ]?\d+$", "", str(name)) for name in names]
    # Those called player are each for themselves.
    return numbered(names if len(names) <= 2 or set(stems) == {"player"} else stems)
