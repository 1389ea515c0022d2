"""A game: its spec, its states, its scripted baselines, and how much of it to play at once."""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from sparring.core.arrays import Array
from sparring.core.episode import Episode, Translator
from sparring.core.errors import InputError
from sparring.core.policy import Policy, RandomPolicy, View
from sparring.core.settings import NoSettings, suggest
from sparring.core.spec import Spec
from sparring.core.state import State
from sparring.core.weakened import Blundering, Tempered, has_probabilities


class Game(ABC):
    """A game sets `spec` and defines `new_state`. What only some games can do is in
    `Copyable`, `Notation`, `Playable`, `ScoresDuels` and `Drawable`."""

    Settings: ClassVar[type] = NoSettings
    # Raised whenever play or observations change; models of another version are refused.
    rules_version: ClassVar[int] = 1
    spec: Spec
    # Validation plays every game again from its seed. Off where that is slow or not exact.
    replays = True
    # The scripted baseline from which ratings count.
    reference_baseline = "random"
    # The fewest and most random steps with which a match between greedy policies begins.
    opening = (0, 4)
    # What a reward of 1 comes to in `unit`.
    per_reward = 1.0
    most_tables = 4096
    # The duels in one piece of a judge's work, and the games that `compare` plays by default.
    duels_per_chunk = 32
    compare_games = 1000
    # So many are summed where a result must be a win or a loss, as between levels.
    duels_per_contest = 1
    # Where one chunk takes seconds, work is cut into equal parts so that no actor waits for long.
    even_chunks = True

    def __init__(self, name: str, settings: Any) -> None:
        self.name = name
        self.settings = settings

    @abstractmethod
    def new_state(self, count: int) -> State:
        """So many tables, which are yet to be reset."""

    def init(self, seeds: Array) -> State:
        """A new game for each seed."""
        state = self.new_state(len(seeds))
        state.reset(np.arange(len(seeds)), seeds)
        return state

    @property
    def has_winners(self) -> bool:
        return self.spec.is_won_or_lost

    @property
    def unit(self) -> str:
        return "points a game" if self.has_winners else "reward a game"

    @property
    def stake(self) -> float | None:
        """No result, in `unit`, is further from 0. None where there is no such bound."""
        spec = self.spec
        if self.has_winners:
            return 1
        if spec.bounds is None:
            return None
        # A game that is truncated may have earned nothing yet.
        span = max(spec.bounds[1], 0) - min(spec.bounds[0], 0)
        return span * (1 - 1 / spec.sides) if spec.has_rivals else span

    def same_rules(self, other: "Game") -> bool:
        """Whether policies of the two games can play each other."""
        return (self.name, self.settings) == (other.name, other.settings)

    def baselines(self) -> Mapping[str, Policy]:
        return {"random": RandomPolicy(self.spec)}

    def baseline(self, name: str) -> Policy:
        known = self.baselines()
        # Poker's name for it, and the default opponent of a match.
        if name == "uniform" and "random" in known:
            name = "random"
        if name not in known:
            raise InputError(f'{self.name} has no baseline "{name}". {suggest(name, known)}')
        return known[name]

    def adapt(self, policy: Policy) -> Policy:
        """A net that reads this game's observations, as it is served and judged. A game wraps it
        where `same_rules` lets it meet tables whose observations are otherwise."""
        return policy

    def weaken(self, policy: Any, noise: float) -> Policy:
        """For a level. With a `noise` of 1 it plays at random."""
        if has_probabilities(self.spec, policy):
            return Tempered(policy, noise)
        return Blundering(self.spec, policy, noise)

    @property
    def observation_text(self) -> str:
        """For a model card."""
        return f"The game's own numbers, in the shape {list(self.spec.shape)}"

    @property
    def translator(self) -> Translator:
        return Translator(self.spec)

    def episode(self, policy: Policy, seat: Any, rng: np.random.Generator) -> Episode:
        """One seat in a game that the user's program runs, and shows as observations."""
        return Episode(self.spec, self.translator, policy, seat, rng)

    def ask(self, policy: Any, position: str) -> dict[str, float]:
        """The probability of each legal action. By default a position is an observation as JSON.
        An action that is sampled, and not one of a single head's choices, is shown as certain."""
        episode, *seen = self._read_observation(policy, position)
        return episode.choices(*seen)

    def ask_all(self, policy: Any, positions: Sequence[str]) -> list[dict[str, float]]:
        """The same for each, with one call of the policy."""
        if type(self).ask is not Game.ask or len(self.spec.heads) != 1:
            return [self.ask(policy, position) for position in positions]
        read = (self._read_observation(policy, position) for position in positions)
        asked = [(episode, episode._view(*seen)) for episode, *seen in read]
        columns = zip(
            *((view.observations, view.legal, view.teams) for _, view in asked), strict=True
        )
        found = policy.probabilities(View.of(*map(np.concatenate, columns)))
        return [
            episode._choices(view, None if found is None else found[at : at + 1])
            for at, (episode, view) in enumerate(asked)
        ]

    def _read_observation(self, policy: Any, position: str) -> tuple[Episode, Any, Any]:
        usage = InputError(
            f"A position of {self.name} is an observation as JSON, like [0.5, 1], or "
            '{"observation": [0.5, 1], "legal": [0, 2], "seat": 0}.'
        )
        try:
            given = json.loads(position if position.lstrip()[:1] in "[{" else f"[{position}]")
        except (ValueError, AttributeError, RecursionError):
            raise usage from None
        if not isinstance(given, dict):
            given = {"observation": given}
        if "observation" not in given or given.keys() - {"observation", "legal", "seat"}:
            raise usage
        episode = self.episode(policy, given.get("seat", 0), np.random.default_rng(0))
        return episode, given["observation"], given.get("legal")

    @property
    def actions_shown(self) -> int:
        """Of each game of a contest, the first actions that are kept, to tell it from others."""
        return 128

    def move_names(self) -> list[str]:
        """Of each choice, head after head."""
        if len(heads := self.spec.heads) == 1:
            return list(getattr(self, "action_names", map(str, range(heads[0].size))))
        return [f"{at}:{choice}" for at, head in enumerate(heads) for choice in range(head.size)]

    def render(self, moves: list[int]) -> str:
        """One game of a contest, for a person to read."""
        actions = np.reshape(moves, (-1, self.spec.width)).tolist()
        line = " ".join(",".join(map(str, action)) for action in actions)
        return f"{line} ..." if len(actions) == self.actions_shown else line


class Drawable(Game):
    """Its policies can be shown in a picture, which is stored with each version."""

    # The picture's file name, without its ending.
    picture: ClassVar[str]

    @abstractmethod
    def draw(self, policy: Any, figure: Any) -> None:
        """On an empty Matplotlib figure."""
