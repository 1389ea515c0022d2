"""A checked recipe, and the game, algorithm and judges that it makes."""

import dataclasses
import json
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sparring.core.errors import InputError
from sparring.core.formats import Format
from sparring.core.game import Game
from sparring.core.judge import Judge
from sparring.core.learner import Algorithm
from sparring.core.limits import MAX_SEED
from sparring.core.own_files import file_of, is_at_hand, receive, short_name, text_of
from sparring.core.plugins import find_game, find_judge, find_learner
from sparring.core.settings import (
    check_table_name,
    parse_duration,
    read_settings,
    refuse_unknown,
    suggest,
    validate,
    walk_settings,
)
from sparring.games.opponents import find_opponent
from sparring.recipes.named_files import named_bots, named_classes
from sparring.recipes.phases import MAX_PHASES, changes_of, merge, phase_due, read_phases
from sparring.recipes.sections import (
    Agents,
    Compute,
    Gate,
    Judging,
    Keep,
    League,
    Limit,
    PlateauRule,
    SelfPlay,
    Teacher,
)

RECIPE_FORMAT = Format("recipe", 1, error=InputError)
_SECTIONS: dict[str, type] = {
    "self_play": SelfPlay,
    "compute": Compute,
    "agents": Agents,
    "league": League,
    "teacher": Teacher,
    "limit": Limit,
    "gate": Gate,
    "plateau": PlateauRule,
    "keep": Keep,
}
_KEYS = (
    "format",
    "description",
    "seed",
    "game",
    "learner",
    "judges",
    "phase",
    "phases",
    *_SECTIONS,
)


@dataclass(frozen=True)
class Part:
    """A game, a learner or a judge by name, with its own settings."""

    name: str
    settings: Any


@dataclass(frozen=True)
class Recipe:
    description: str
    seed: int
    game: Part
    learner: Part
    judges: dict[str, tuple[Judging, Part]]
    self_play: SelfPlay
    limit: Limit
    gate: Gate
    keep: Keep
    league: League = League()
    compute: Compute = Compute()
    agents: Agents = Agents()
    teacher: Teacher = Teacher()
    plateau: PlateauRule = PlateauRule()
    phases: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    # So many of them have been applied to the settings above.
    phase: int = 0

    @classmethod
    def from_table(cls, table: Mapping[str, Any]) -> "Recipe":
        RECIPE_FORMAT.check(table.get("format", RECIPE_FORMAT.version), "The recipe")
        for key in table:
            if key not in _KEYS:
                raise InputError(f"{key} is not a part of a recipe. {suggest(key, _KEYS)}")
        judges = _table(table, "judges", "judges")
        return cls(
            description=str(table.get("description", "")),
            seed=validate(int, table.get("seed", 0), "seed", 0, MAX_SEED),
            game=_read_part(table, "game", find_game),
            learner=_read_part(table, "learner", find_learner),
            judges={
                name: read_judge(name, _table(judges, name, f"judges.{name}")) for name in judges
            },
            phases=read_phases(_table(table, "phases", "phases")),
            phase=validate(int, table.get("phase", 0), "phase", 0, MAX_PHASES),
            **{
                key: read_settings(kind, table.get(key, {}), key) for key, kind in _SECTIONS.items()
            },
        )

    def to_table(self) -> dict[str, Any]:
        """Every setting spelled out, so that a stored recipe outlives a change of defaults."""
        as_table = dataclasses.asdict
        return {
            "format": RECIPE_FORMAT.version,
            "description": self.description,
            "seed": self.seed,
            "game": {"name": self.game.name} | as_table(self.game.settings),
            "learner": {"name": self.learner.name} | as_table(self.learner.settings),
            **{key: as_table(getattr(self, key)) for key in _SECTIONS},
            "judges": {
                name: as_table(judging) | as_table(part.settings)
                for name, (judging, part) in self.judges.items()
            },
            **({"phase": self.phase, "phases": self.phases} if self.phases else {}),
        }

    def in_phase(self, number: int) -> "Recipe":
        """In that phase, or the last that it has. It never goes back."""
        table, pending = self.to_table(), list(self.phases.values())[self.phase : number]
        for phase in pending:
            table = merge(table, changes_of(phase))
        return Recipe.from_table(table | {"phase": self.phase + len(pending)}) if pending else self

    @property
    def phase_name(self) -> str:
        """Empty before the first."""
        return ["", *self.phases][: self.phase + 1][-1]

    def resumed(self, phase_name: str, steps: int) -> "Recipe":
        """In the phase of a version. Phases may since have been added or removed, so it goes by the
        name, or by the version's steps if that is gone."""
        names = ["", *self.phases]
        known = phase_name in names
        return self.in_phase(names.index(phase_name) if known else phase_due(self.phases, steps))

    def __reduce_ex__(self, protocol: Any) -> Any:
        """On its way to a Ray worker, a recipe takes the user's own files along."""
        texts = {path: text_of(path) for path in self.own_files()}
        return (_arrive, (self.to_table(), texts)) if texts else super().__reduce_ex__(protocol)

    def own_files(self) -> list[str]:
        """Without those of bots that are gone, since a model plays on without them."""
        table = self.to_table()
        needed = (file_of(part[key]) for part, key in named_classes(table))
        bots = (file_of(part[key]) for part, key in named_bots(table))
        return [*filter(None, needed), *(path for path in bots if path and is_at_hand(path))]

    def make_game(self) -> Game:
        return find_game(self.game.name)(self.game.name, self.game.settings)

    def make_algorithm(self) -> Algorithm:
        return find_learner(self.learner.name)(self.make_game(), self.learner.settings)

    def make_judge(self, part: Part) -> Judge:
        return find_judge(part.name)(self.make_game(), part.settings)

    def against_champion(self, judge: str) -> bool:
        """Whether this judge's opponent is the champion, and so changes as the model improves."""
        return self.judges[judge][1].name == "champion"

    def progress_judges(self) -> list[str]:
        """The judges that best show progress: those with a fixed test set or ladder, or else the
        gate's, unless its opponent moves."""
        fixed = [name for name in self.judges if not self.against_champion(name)]
        judges = {name: self.make_judge(self.judges[name][1]) for name in fixed}
        tests = [name for name, judge in judges.items() if judge.fixed_set or judge.sample_shape]
        return tests or [name for name in fixed if self.judges[name][0].gate] or fixed

    def agents_share(self) -> float:
        """Of ticks, the most that outside agents may play."""
        return 0 if self.self_play.dataset else self.agents.share

    def oldest_usable(self) -> int:
        """The age, in ticks, of the oldest weights whose games are taken from outside agents."""
        if find_learner(self.learner.name).replays:
            return self.agents.rounds * self.self_play.ticks_per_round
        return self.self_play.lag

    def check(self) -> None:
        """Refuses parts that do not fit each other, in any phase."""
        self._check_parts()
        before = self
        for number, name in list(enumerate(self.phases, 1))[self.phase :]:
            try:
                (after := before.in_phase(number))._check_parts()
                if refused := after.refused_since(before):
                    raise InputError(f"These cannot change so: {'; '.join(refused)}.")
            except InputError as error:
                raise InputError(f"phases.{name}: {error}") from None
            before = after

    def _check_parts(self) -> None:
        algorithm = self.make_algorithm()
        algorithm.check_goal()
        if self.self_play.dataset and algorithm.on_policy:
            raise InputError(
                f"{self.learner.name} is on-policy: it learns only from its own newest games, so "
                "self_play.dataset must not be set."
            )
        self._check_opponents(algorithm)
        if getattr(getattr(self.learner.settings, "net", None), "module", ""):
            # The user's own net is tried now, and not once the services have started.
            algorithm.learner(0, "cpu")
        if self.compute.learners > 1 and not algorithm.splits_batches:
            raise InputError(
                f"{self.learner.name} cannot split its batches, so compute.learners must be 1."
            )
        if self.self_play.lag and algorithm.needs_no_lag:
            raise InputError(f"{self.learner.name} needs self_play.lag = 0.")
        if self.limit.budget:
            parse_duration(self.limit.budget)
        if self.self_play.steps_per_tick < self.self_play.actors:
            raise InputError("self_play.steps_per_tick must be at least the number of actors.")
        self._check_judges()

    def _check_opponents(self, algorithm: Algorithm) -> None:
        league, learner = self.league, self.learner.name
        if league.size or league.bots:
            unset = "league.size must be 0" if league.size else "league.bots must be empty"
            if algorithm.game.spec.sides == 1:
                raise InputError(f"{self.game.name} has one team, so {unset}.")
            if not algorithm.plays_league:
                raise InputError(f"{learner} plays only itself, so {unset}.")
        if self.teacher.bot and not algorithm.plays_league:
            raise InputError(f"{learner} plays only itself, so it can have no teacher.")
        for name in filter(None, [*league.bots, self.teacher.bot]):
            find_opponent(algorithm.game, name)

    def _check_judges(self) -> None:
        for name, (judging, _) in self.judges.items():
            if self.against_champion(name) and judging.bar is not None:
                raise InputError(f"judges.{name} takes no bar: a version must beat the champion.")
        judges = [(judging, self.make_judge(part)) for judging, part in self.judges.values()]
        for name, (judging, judge) in zip(self.judges, judges, strict=True):
            if judge.fixed_set and (judging.gate or judging.bar is not None):
                raise InputError(
                    f"judges.{name} has a fixed test set, on which the gate would come to favour "
                    'luck. Set instances = "fresh", or else gate = false and no bar.'
                )
            if judge.sample_shape and judging.affects_promotion:
                raise InputError(f"judges.{name} only rates, so it takes gate = false and no bar.")
        kinds = {(judge.higher_is_better, judge.exact) for judging, judge in judges if judging.gate}
        if not kinds:
            raise InputError("The recipe needs a judge with gate = true, in a [judges.NAME] table.")
        if len(kinds) > 1:
            raise InputError(
                "The gate goes by the worst of its judges' scores, so they must be of one kind: "
                "all exact or all sampled, and better in the same direction. Set gate = false "
                "on the others."
            )

    def walk(self) -> Iterator[tuple[str, Any, Mapping[str, Any]]]:
        """The dotted name, value and description of every setting."""
        yield "seed", self.seed, {"about": "All randomness follows from it"}
        if self.phases:
            yield "phase", self.phase, {"about": "So many of the phases are applied below"}
        for key, part in (("game", self.game), ("learner", self.learner)):
            about: Any = {"about": "Built in, file.py:Class or module:Class", "fixed": True}
            yield f"{key}.name", part.name, about
            for name, value, about in walk_settings(part.settings, key):
                yield name, value, {**about, "fixed": key == "game" or about.get("fixed")}
        for key in _SECTIONS:
            yield from walk_settings(getattr(self, key), key)
        for name, (judging, part) in self.judges.items():
            yield from walk_settings(judging, f"judges.{name}")
            yield from walk_settings(part.settings, f"judges.{name}")
        for name, phase in self.phases.items():
            yield f"phases.{name}", phase, {"about": "From then on, or once the model is stuck"}

    def changes_since(self, earlier: "Recipe", only_fixed: bool) -> list[str]:
        changes = self._changes(earlier)
        return [text for text, about, _ in changes if about.get("fixed") or not only_fixed]

    def refused_since(self, earlier: "Recipe") -> list[str]:
        """The changes with which a model cannot go on. Some learners can grow their nets."""
        grows = find_learner(self.learner.name).catches_up
        return [
            text
            for text, about, (old, new) in self._changes(earlier)
            if about.get("fixed") and not (grows and about.get("grows") and _is_larger(new, old))
        ]

    def _changes(self, earlier: "Recipe") -> list[tuple[str, Mapping[str, Any], tuple[Any, Any]]]:
        before = {name: value for name, value, _ in earlier.walk()}
        return [
            (f"{name} was {json.dumps(old)}, now {json.dumps(value)}", about, (old, value))
            for name, value, about in self.walk()
            if _differ(old := before.get(name, value), value)
        ]


def _is_larger(new: Any, old: Any) -> bool:
    if isinstance(new, tuple):
        return len(new) >= len(old) and all(map(operator.ge, new, old))
    return bool(new > old)


def _arrive(table: Mapping[str, Any], texts: Mapping[str, str]) -> Recipe:
    receive(texts)
    return Recipe.from_table(table)


def read_judge(name: str, table: Mapping[str, Any]) -> tuple[Judging, Part]:
    path = f"judges.{name}"
    check_table_name(name, "judge")
    shared = {field.name for field in dataclasses.fields(Judging)}
    judging = read_settings(Judging, {k: v for k, v in table.items() if k in shared}, path)
    judge = find_judge(judging.kind or name)
    if "gate" not in table:
        judging = dataclasses.replace(judging, gate=judge.gates_by_default)
    kind = judge.Settings
    known = [*shared, *(field.name for field in dataclasses.fields(kind))]
    refuse_unknown(table, known, path)
    own: Any = read_settings(kind, {k: v for k, v in table.items() if k not in shared}, path)
    return judging, Part(judging.kind or name, own)


def _differ(first: Any, second: Any) -> bool:
    if isinstance(first, str) and isinstance(second, str):
        return short_name(first) != short_name(second)
    return bool(first != second)


def _table(parent: Mapping[str, Any], key: str, path: str) -> dict[str, Any]:
    table = parent.get(key, {})
    if not isinstance(table, Mapping):
        raise InputError(f"{path} must be a table, [{path}], not {table!r}.")
    return dict(table)


def read_game(table: Mapping[str, Any]) -> Game:
    """Of a recipe that may lack all else."""
    part = _read_part(table, "game", find_game)
    return find_game(part.name)(part.name, part.settings)


def _read_part(recipe: Mapping[str, Any], key: str, find: Any) -> Part:
    table = _table(recipe, key, key)
    name = table.pop("name", None)
    if not isinstance(name, str):
        raise InputError(f'The recipe needs a [{key}] table with name = "...".')
    return Part(name, read_settings(find(name).Settings, table, key))
