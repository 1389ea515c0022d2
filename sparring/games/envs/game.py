"""Environments behind the pipeline's game interface."""

import json
from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from sparring.errors import InputError
from sparring.games.envs import records
from sparring.games.envs.environments import Environments
from sparring.games.envs.episode import Episode, Translator
from sparring.games.envs.play import Lineup, Log, play
from sparring.games.envs.policy import EnvPolicy, RandomPolicy
from sparring.games.envs.spec import Spec
from sparring.interfaces import Array, Arrays, Game, Traits
from sparring.settings import suggest

# The most random steps with which a game between two greedy players begins.
_OPENING = 4
# The actions that a contest keeps of each game, to show it and to tell it from others.
_ACTIONS_KEPT = 128


class EnvGame(Game):
    reference_baseline = "random"
    baselines: ClassVar[Mapping[str, Callable[[Spec], EnvPolicy]]] = {"random": RandomPolicy}
    compare_games, even_chunks, pairs_per_chunk = 1000, True, 32
    schema = records.SCHEMA
    # The copies that are played at once.
    most_copies = 128
    # Whether it is quick and exact enough for validation to play every game again.
    replays = False
    # Whether a game that has to be cut off is a fault in its rules.
    must_end = False

    def __init__(
        self, name: str, settings: Any, spec: Spec, simultaneous: bool, hidden: bool
    ) -> None:
        super().__init__(name, settings)
        self.spec, self.translator = spec, Translator(spec)
        self.traits = Traits(spec.seats, simultaneous, hidden, not spec.heads)
        self.checks = [*records.CHECKS, *[records.REPLAY_CHECK] * self.replays]
        self.unit, self.stake = (
            ("points a game", 1) if self.has_winners else ("reward a game", None)
        )

    @abstractmethod
    def environments(self, count: int) -> Environments: ...

    def bare_environments(self, count: int) -> Environments:
        """Without any transforms."""
        return self.environments(count)

    @property
    def has_winners(self) -> bool:
        return self.spec.sides == 2 and self.spec.result != "reward"

    @property
    def has_returns(self) -> bool:
        return self.spec.sides == 1

    def audit(self, played: pa.Table, /) -> Arrays:
        return records.audit(self.spec, played, self.environments if self.replays else None)

    def baseline(self, name: str) -> EnvPolicy:
        name = "random" if name == "uniform" else name
        if name not in self.baselines:
            hint = suggest(name, self.baselines)
            raise InputError(f'{self.name} has no baseline "{name}". {hint}')
        return self.baselines[name](self.spec)

    def is_greedy(self, policy: EnvPolicy) -> bool:
        return policy.greedy

    def returns(self, policy: EnvPolicy, count: int, seed: int) -> Array:
        return self._play(policy, policy, (0,), count, seed, None)[:, 0]

    def duel(self, first: EnvPolicy, second: EnvPolicy, pairs: int, seed: int) -> Array:
        if self.has_returns:
            return self.returns(first, pairs, seed) - self.returns(second, pairs, seed)
        return np.asarray(self._play(first, second, (0, 1), pairs, seed, None).mean(axis=1))

    def contest(
        self, first: EnvPolicy, second: EnvPolicy, seats: tuple[int, ...], count: int, seed: int
    ) -> Array:
        layout = [("result", "f8"), ("moves", "i4", _ACTIONS_KEPT * self.spec.width)]
        games, kept = np.empty((count, len(seats)), layout), list[Array]()
        games["result"] = self._play(first, second, seats, count, seed, kept)
        games["moves"] = np.concatenate(kept).reshape(count, len(seats), -1)
        return games

    def render(self, moves: list[int]) -> str:
        actions = np.reshape(moves, (-1, self.spec.width)).tolist()
        line = " ".join(",".join(map(str, action)) for action in actions)
        return line + " ..." * (len(actions) == _ACTIONS_KEPT)

    def episode(self, policy: EnvPolicy, seat: int, rng: np.random.Generator) -> Episode:
        return Episode(self.spec, self.translator, policy, seat, rng)

    def ask(self, policy: EnvPolicy, position: str) -> dict[str, float]:
        """An action that is drawn, and not one of a single head's choices, is shown as certain."""
        try:
            given = json.loads(position if position.lstrip()[:1] in "[{" else f"[{position}]")
            given = given if isinstance(given, dict) else {"observation": given}
            asked = given.pop("observation"), given.pop("legal", None)
            seat = given.pop("seat", 0)
        except (ValueError, KeyError, AttributeError, RecursionError):
            given = {"": None}
        if given:
            raise InputError(
                f"A position of {self.name} is an observation as JSON, like [0.5, 1], or "
                '{"observation": [0.5, 1], "legal": [0, 2], "seat": 0}.'
            )
        return self.episode(policy, seat, np.random.default_rng(0)).choices(*asked)

    def transcribe(self, played: pa.Table, /) -> list[str]:
        lines = []
        for game in played.select(["steps", "side", "opponent", "outcome"]).to_pylist():
            line = f"{game['steps']} decisions, outcome {game['outcome']:.4g}"
            league = f", as team {game['side']} against v{game['opponent']}"
            lines.append(line + league * (game["side"] != records.BOTH))
        return lines

    def _play(
        self,
        first: EnvPolicy,
        second: EnvPolicy,
        sides: tuple[int, ...],
        count: int,
        seed: int,
        kept: list[Array] | None,
    ) -> Array:
        """Results [count, sides] of `first`. The games of a row share their seed and their dice."""
        rng, at_once, results = np.random.default_rng(seed), self.most_copies // len(sides), []
        greedy = self.spec.sides == 2 and first.greedy and second.greedy
        with self.environments(min(count, at_once) * len(sides)) as envs:
            for start in range(0, count, at_once):
                size = min(at_once, count - start)
                luck, side = np.arange(size).repeat(len(sides)), np.tile(sides, size)
                players = side[:, None] != self.spec.teams
                openings = rng.integers(_OPENING + 1, size=size)[luck] if greedy else None
                lineup = Lineup([first, second], players, luck, openings)
                # Its own dice, so that a wave's luck does not hang on how long the last one took.
                seeds, dice = new_seeds(rng, size)[luck], rng.spawn(1)[0]
                found = play(envs, seeds, lineup, dice, log := None if kept is None else Log())
                results.append(found * (1 - 2 * side) + 0.0)
                if log is not None and kept is not None:
                    kept.append(log.actions_in_order(envs, len(seeds), _ACTIONS_KEPT))
        return np.concatenate(results).reshape(count, len(sides))


def new_seeds(rng: np.random.Generator, count: int) -> Array:
    """Some games take no seed past 31 bits."""
    return rng.integers(2**31, size=count)
