"""Outside games as a `Game`: Gymnasium, PettingZoo, OpenSpiel and the user's own classes."""

import contextlib
import functools
import json
from abc import abstractmethod
from dataclasses import asdict, replace
from typing import Any, ClassVar

import numpy as np

from sparring.core.episode import Episode, Translator
from sparring.core.errors import InputError
from sparring.core.game import Game
from sparring.core.limits import MAX_SIDES
from sparring.core.notation import Playable, Session
from sparring.core.own_files import describe, short_name
from sparring.core.plugins import find_class
from sparring.core.policy import Policy
from sparring.core.spec import Spec
from sparring.core.state import State
from sparring.games.adapters import settings as kinds
from sparring.games.adapters.adapter import Adapter, Serial
from sparring.games.adapters.by_hand import TurnEpisode, TurnSession
from sparring.games.adapters.copy_survey import Copies, survey_copies
from sparring.games.adapters.faults import Hung, time_limit
from sparring.games.adapters.from_turns import TurnCopy
from sparring.games.adapters.survey import survey
from sparring.games.adapters.turn_game import TurnGame
from sparring.games.wrappers import StackFrames

MAX_OBSERVATION, MAX_CHOICES, MAX_SEATS = 1 << 20, 30_000, 1024
# Making a game can take long, and a recipe's game is asked for often.
_probed: dict[Any, tuple[Adapter, Spec]] = {}
_copies: dict[Any, Copies] = {}


class OutsideGame(Playable):
    # A second play of every game would double its cost.
    replays = False

    def __init__(self, name: str, settings: Any) -> None:
        self._source = name
        self.settings = settings
        label = getattr(settings, "id", short_name(name))
        if not label:
            raise InputError(f"A game of {name} needs game.id.")
        if (key := self._identity()) not in _probed:
            _probed[key] = self._probe(label)
        probe, self._bare_spec = _probed[key]
        super().__init__(label, settings)
        self.spec = spec = StackFrames.spec_of(self._bare_spec, settings.frames)
        # It knows what was taken of the game, which the check of the game then tests.
        self.adapter = probe
        self.takes_turns = probe.takes_turns
        # About as many seats at once whatever the game, and fewer where they are large.
        fitting = (16 << 20) // (spec.seats * spec.size * min(spec.longest, 50))
        self.most_tables = max(2, min(128, 256 // spec.seats, fitting))
        self.duels_per_chunk = max(4, self.most_tables // 4)

    @property
    def translator(self) -> Translator:
        return self.adapter.translator()

    @abstractmethod
    def make_copy(self) -> Adapter: ...

    def new_state(self, count: int) -> State:
        state = self.unstacked_state(count)
        return StackFrames(state, self.settings.frames) if self.settings.frames > 1 else state

    def unstacked_state(self, count: int) -> State:
        return Serial(self.make_copy, count, self._bare_spec, f"The game {self.name}")

    @property
    def copies(self) -> Copies:
        if (key := self._identity()) not in _copies:
            if not self.adapter.takes_turns:
                return Copies(
                    "only games of turns can be, from a TurnGame, PettingZoo or OpenSpiel"
                )
            is_own = isinstance(self.adapter, TurnCopy)
            _copies[key] = survey_copies(self.unstacked_state, is_own, self.spec.hidden_information)
        return _copies[key]

    def same_rules(self, other: Game) -> bool:
        # A match is cut off and scored as the first agent's game is.
        def rules(game: Game) -> Any:
            scoring = ("max_steps", "teams", "result", "largest_reward")
            settings = {k: v for k, v in asdict(game.settings).items() if k not in scoring}
            return game.name, game.spec.teams, settings

        return isinstance(other, OutsideGame) and rules(self) == rules(other)

    def move_names(self) -> list[str]:
        """As a game at its start names them. A name may depend on the position, and so fail."""
        names = super().move_names()
        if self.adapter.takes_turns:
            example = self.example()
            for action in range(len(names)):
                with contextlib.suppress(Exception):
                    names[action] = str(example.action_name(action))
        return names

    @property
    def observation_text(self) -> str:
        shape = list(self.spec.shape)
        if isinstance(self.adapter, TurnCopy):
            return f"What the game's observe gives the player to move, in the shape {shape}"
        if len(shape) == 3:
            return f"The game's own, as rows, columns and planes, brought to the shape {shape}"
        return f"The game's own, flattened as Gymnasium does, to the shape {shape}"

    def example(self) -> TurnGame:
        """A game at its start."""
        state = self.unstacked_state(1)
        state.reset(np.arange(1), np.zeros(1, np.int64))
        game: TurnGame = state.table(0).game
        return game

    def episode(self, policy: Policy, seat: Any, rng: np.random.Generator) -> Episode:
        return TurnEpisode(self.spec, self.translator, policy, seat, rng)

    def begin(self, seed: int) -> Session:
        if not self.adapter.takes_turns:
            raise InputError(f"{self.name} cannot be played by hand: it is not a game of turns.")
        # Some games take no seed past 31 bits.
        return TurnSession(self.init(np.array([seed % 2**31])))

    def _identity(self) -> Any:
        return self._source, json.dumps(asdict(self.settings), sort_keys=True)

    def _making_seconds(self) -> float:
        return 0

    def _probe(self, label: str) -> tuple[Adapter, Spec]:
        try:
            with time_limit(self._making_seconds()):
                probe = self.make_copy()
            probe.close()
        except InputError:
            raise
        except (Exception, Hung) as error:
            cause = " ".join(describe(error).split())[:600]
            raise InputError(f"The game {label} cannot be made. {cause}") from error
        spec, frames = probe.spec, self.settings.frames
        for what, found, most in (
            ("numbers in an observation", spec.size * frames, MAX_OBSERVATION),
            ("actions", spec.choices + spec.continuous, MAX_CHOICES),
            ("agents", spec.seats, MAX_SEATS),
        ):
            if not 1 <= found <= most:
                raise InputError(f"{label} has {found:,} {what}. There must be 1 to {most:,}.")
        if spec.sides > MAX_SIDES:
            raise InputError(
                f"{label} has {spec.sides} teams, and the limit is {MAX_SIDES}. If its players are "
                'all allies, set game.teams = "one". Or list their teams, like [0, 1, 0, 1].'
            )
        found = survey(probe, self.make_copy, f"The game {label}")
        probe.teams_inferred = found.teams != spec.teams
        probe.spec = replace(spec, teams=found.teams)
        traits = {name: getattr(probe, name) for name in ("simultaneous", "hidden_information")}
        return probe, replace(found, **traits)


class GymnasiumGame(OutsideGame):
    Settings: ClassVar[type] = kinds.GymnasiumSettings

    def make_copy(self) -> Adapter:
        from sparring.games.adapters.from_gymnasium import make_gymnasium

        return make_gymnasium(self.settings)


class PettingZooGame(OutsideGame):
    Settings: ClassVar[type] = kinds.PettingZooSettings

    def make_copy(self) -> Adapter:
        from sparring.games.adapters.from_pettingzoo import make_pettingzoo

        return make_pettingzoo(self.settings)


class OpenSpielGame(OutsideGame):
    Settings: ClassVar[type] = kinds.OpenSpielSettings

    def make_copy(self) -> Adapter:
        from sparring.games.adapters.from_openspiel import OpenSpielCopy

        return OpenSpielCopy(self.settings)


class OwnGame(OutsideGame):
    """Named by its class: a TurnGame, or an environment of Gymnasium or PettingZoo."""

    Settings: ClassVar[type] = kinds.TeamSettings

    @functools.cached_property
    def _class(self) -> type:
        return find_class("game", self._source)

    def make_copy(self) -> Adapter:
        from sparring.games.adapters.from_gymnasium import GymnasiumCopy
        from sparring.games.adapters.from_pettingzoo import pettingzoo_copy

        if not (issubclass(self._class, TurnGame) or hasattr(self._class, "step")):
            raise InputError(
                f"{short_name(self._source)} is not a subclass of sparring.TurnGame, of "
                "gymnasium.Env, or of an environment of PettingZoo."
            )
        game = self._class(**self.settings.options)
        if isinstance(game, TurnGame):
            return TurnCopy(game, self.settings)
        adapt = pettingzoo_copy if hasattr(game, "possible_agents") else GymnasiumCopy
        return adapt(game, self.settings)

    def _making_seconds(self) -> float:
        return self._class.move_timeout if issubclass(self._class, TurnGame) else 0

    def _identity(self) -> Any:
        return self._class, super()._identity()
