"""A PettingZoo environment, in which agents act at once or in turn."""

import re
from collections.abc import Sequence
from typing import Any

from sparring.errors import InputError
from sparring.games.envs.serial import Slot
from sparring.games.outside.adapter import Adapter, library, step_limit
from sparring.games.outside.settings import PettingZooSettings, TeamSettings
from sparring.games.outside.spaces import SpaceTranslator
from sparring.interfaces import Array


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
        self._env, self._names = env, list(env.possible_agents)
        self._seats = {name: seat for seat, name in enumerate(self._names)}
        self.hidden_information = settings.hidden_information
        self._translator = SpaceTranslator(
            self._names,
            [env.observation_space(name) for name in self._names],
            [env.action_space(name) for name in self._names],
            settings,
            teams=_teams(self._names) if settings.teams == "auto" else (0,) * len(self._names),
            longest=step_limit(settings, None),
            result=settings.result,
        )
        self.spec = self._translator.spec
        self._allowed = [self._translator.allowed(seat) for seat in range(len(self._names))]

    def translator(self) -> SpaceTranslator:
        return self._translator

    def close(self) -> None:
        self._env.close()

    def _show(self, seat: int, observation: Any, info: Any, slot: Slot) -> None:
        slot.observations[seat] = self._translator.observation(observation, seat)
        if (mask := self._translator.mask(observation)) is None:
            mask = self._translator.mask(info)
        slot.legal[seat] = self._allowed[seat] if mask is None else mask


class _AtOnce(_Agents):
    simultaneous = True

    def reset(self, seed: int, slot: Slot) -> None:
        observations, infos = self._env.reset(seed=seed)
        self._show_all(observations, infos, slot)

    def step(self, actions: Array, slot: Slot) -> bool:
        seats, translate = self._seats, self._translator.action
        chosen = {name: translate(actions[seats[name]], seats[name]) for name in self._env.agents}
        observations, rewards, ended, _, infos = self._env.step(chosen)
        slot.rewards[:] = [rewards.get(name, 0) for name in self._names]
        for name in chosen:
            slot.ended[seats[name]] = ended.get(name, False)
        self._show_all(observations, infos, slot)
        return not self._env.agents

    def _show_all(self, observations: Any, infos: Any, slot: Slot) -> None:
        for name, observation in observations.items():
            if name in self._seats and not slot.ended[self._seats[name]]:
                self._show(self._seats[name], observation, infos.get(name), slot)
        slot.acting[:] = False
        slot.acting[[self._seats[name] for name in self._env.agents]] = True


class _InTurn(_Agents):
    def reset(self, seed: int, slot: Slot) -> None:
        self._env.reset(seed=seed)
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
            self._show(seat, env.observe(name), env.infos.get(name), slot)
            if not (env.terminations[name] or env.truncations[name]):
                slot.acting[seat] = True
                return False
            slot.ended[seat] = env.terminations[name]
            env.step(None)
        return True


def _teams(names: Sequence[Any]) -> tuple[int, ...]:
    stems = [re.sub(r"[_\- ]?\d+$", "", str(name)) for name in names]
    # Those called player are each for themselves.
    teams = list(map(str, names)) if set(stems) == {"player"} else list(dict.fromkeys(stems))
    if len(teams) > 2:
        raise InputError(
            f"The agents form {len(teams)} teams ({', '.join(teams)}), and the limit is two. "
            'If they are all allies, set game.teams = "one".'
        )
    return tuple(range(len(names)) if len(names) <= 2 else map(teams.index, stems))
