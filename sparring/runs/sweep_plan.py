"""A sweep's search space, checked before any service starts, its sampler, and its ranking."""

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from sparring.bundles.bundle import sha256
from sparring.core.errors import InputError, SparringError
from sparring.core.seeds import derive_seed
from sparring.judges.scores import figure
from sparring.recipes.files import built_in, load_recipe
from sparring.recipes.game_names import names_a_game
from sparring.registry.evidence import score_text
from sparring.registry.models import Registry
from sparring.registry.names import STAGING, check_name, model_name
from sparring.registry.players import checked_player
from sparring.registry.sweeps import Sweeps, SweptTrial
from sparring.runs.request import Request
from sparring.runs.scoring import evaluate, judge_named

MAX_TRIALS = 1000
_USUAL_TRIALS = 10
# With the trial and the seed after it, it must still name a model.
_LONGEST_NAME = 50
# Commas within brackets belong to a value.
_VALUE = r"(?:\[[^\]]*\]|[^,])+"


class SweepPlan:
    def __init__(
        self,
        recipe: str,
        vary: Sequence[str],
        name: str | None = None,
        rounds: int | None = None,
        budget: str | None = None,
        actors: int | None = None,
        seed: int | None = None,
        settings: Sequence[str] | None = None,
        trials: int | None = None,
        seeds: int = 1,
        judge: str | None = None,
        games: int | None = None,
    ) -> None:
        self.name = check_name(name or f"{model_name(recipe, None)}-sweep", "sweep")
        if len(self.name) > _LONGEST_NAME:
            raise InputError(f"A sweep's name has at most {_LONGEST_NAME} characters. Use --name.")
        request = Request(recipe, self.name, rounds, budget, actors, seed, settings)
        if not (request.limit.rounds or request.limit.budget):
            raise InputError(f"{recipe} has no limit, so a sweep needs --rounds or --budget.")
        self.seeds = seeds
        self.games = games
        self.first_seed = request.recipe.seed
        self._store = request.store
        self._settings = list(settings or ())
        self._call = {"recipe": recipe, "rounds": rounds, "budget": budget, "actors": actors}

        current = {key: value for key, value, _ in request.recipe.walk()}
        self.ranges = dict(_read_range(text, current) for text in vary)
        if len(self.ranges) != len(vary) or not vary:
            raise InputError("A sweep needs --vary once for each setting that it varies.")
        for key, values in self.ranges.items():
            for value in _ends(values):
                load_recipe(recipe, [*self._settings, f"{key}={value}"])
        lists = [each.choices for each in self.ranges.values() if hasattr(each, "choices")]
        self._lists = lists if len(lists) == len(self.ranges) else []
        combinations = math.prod(map(len, self._lists)) if self._lists else math.inf
        wanted = trials or (combinations if self._lists else _USUAL_TRIALS)
        self.trials = int(min(wanted, combinations))
        if self.trials > MAX_TRIALS:
            raise InputError(f"A sweep has at most {MAX_TRIALS:,} trials. Use --trials.")
        self.is_grid = self.trials == combinations

        judge = judge or next(iter(request.recipe.progress_judges()), None)
        if not judge:
            raise InputError(f"{recipe} has no judge that scores a version alone. Use --judge.")
        self.judge = judge
        _, part = judge_named(request.recipe, judge)
        self.higher_is_better = request.recipe.make_judge(part).higher_is_better
        self._own_files = request.recipe.own_files()
        # Trials can be ranked together only if all this is the same.
        self.terms = self._call | {"vary": sorted(vary), "settings": self._settings}
        self.terms |= {"seed": self.first_seed, "seeds": seeds, "judge": judge, "games": games}
        if recipe not in built_in() and not names_a_game(recipe):
            self.terms["recipe's hash"] = sha256(Path(recipe).expanduser().read_bytes())[:12]

    def lock(self) -> AbstractContextManager[None]:
        busy = f"The sweep {self.name} is already running."
        return self._store.lock(f"{self.name}.sweep", 0, busy)

    def continued(self, registry: Registry) -> Sweeps:
        sweeps = Sweeps(registry, self.name, self.terms)
        pattern = rf"{re.escape(self.name)}-t\d+-s\d+(\.\d+)?"
        trials = [model for model in registry.models() if re.fullmatch(pattern, model)]
        for model in trials:
            registry.name_files(model, self._own_files)
        # Trials under other rules could not be ranked with new ones.
        for model in trials:
            if version := registry.version(model, STAGING):
                checked_player(registry, version)
                break
        return sweeps

    def grid(self) -> list[dict[str, Any]]:
        return [
            dict(zip(self.ranges, each, strict=True)) for each in itertools.product(*self._lists)
        ]

    def suggest(self, done: Sequence[SweptTrial]) -> dict[str, Any]:
        """MLflow is the only record, so a study is made anew from it for each trial."""
        tried = [trial.settings for trial in done]
        if self.is_grid:
            return next(each for each in self.grid() if each not in tried)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        seed = derive_seed(self.first_seed, "sweep", len(done)) % 2**32
        study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(n_startup_trials=5, seed=seed),
            direction="maximize" if self.higher_is_better else "minimize",
        )
        for trial in done:
            # A pruned trial counts among the worst, where a failed one would teach it nothing.
            state = optuna.trial.TrialState["PRUNED" if trial.value is None else "COMPLETE"]
            study.add_trial(
                optuna.trial.create_trial(
                    params=trial.settings, distributions=self.ranges, value=trial.value, state=state
                )
            )
        suggestions = [study.ask(self.ranges).params for _ in range(20)]
        return next((each for each in suggestions if each not in tried), suggestions[0])

    def training(self, trial: int, chosen: Mapping[str, Any], repeat: int) -> dict[str, Any]:
        """The arguments of the improve flow."""
        settings = [*self._settings, *(f"{key}={value}" for key, value in chosen.items())]
        name = f"{self.name}-t{trial}-s{repeat + 1}"
        return self._call | {"name": name, "seed": self.first_seed + repeat, "settings": settings}

    def score(self, agent: str, purpose: str) -> dict[str, Any]:
        """All trials are scored on the same games."""
        seed = derive_seed(self.first_seed, "sweep", purpose)
        return dict(evaluate(agent, [self.judge], self.games, seed=seed)["scores"][self.judge])

    def result(self, sweeps: Sweeps) -> dict[str, Any]:
        """The trials from best to worst. The best is scored again, since it was likely lucky."""
        sign = -1 if self.higher_is_better else 1
        ranked = sorted(
            sweeps.trials(), key=lambda trial: (trial.value is None, sign * (trial.value or 0))
        )
        best = ranked[0]
        if best.value is None:
            raise SparringError(f"Every trial failed. The first: {best.error}")
        fresh = [self.score(agent, "again") for agent in best.agents]
        return {
            "sweep": self.name,
            "experiment": sweeps.experiment,
            "judge": self.judge,
            "better": "higher" if self.higher_is_better else "lower",
            "trials": [asdict(trial) for trial in ranked],
            "best": asdict(best) | {"fresh_scores": fresh},
        }


def _read_range(text: str, current: Mapping[str, Any]) -> tuple[str, BaseDistribution]:
    key, _, written = (part.strip() for part in text.partition("="))
    if not key or not written:
        raise InputError(
            f'--vary takes KEY=LOW..HIGH, with :log if wanted, or KEY=A,B, not "{text}".'
        )
    if key == "seed" or key.startswith("judges."):
        raise InputError(f"{key} cannot be varied: every trial has the same seeds and judges.")
    found = re.fullmatch(r"([^,/]+?)\.\.([^,/]+?)(:log)?", written)
    if not found:
        values = dict.fromkeys(value.strip() for value in re.findall(_VALUE, written))
        if len(values) < 2:
            raise InputError(f'--vary {key} needs a range or several values, not "{written}".')
        return key, CategoricalDistribution(list(values))
    try:
        low, high, log = float(found[1]), float(found[2]), bool(found[3])
        if not -math.inf < low < high < math.inf or (log and low <= 0):
            raise ValueError
    except ValueError:
        raise InputError(
            f'--vary {key} needs two rising numbers, above 0 for :log, not "{written}".'
        ) from None
    if type(current.get(key)) is int and low.is_integer() and high.is_integer():
        return key, IntDistribution(int(low), int(high), log=log)
    return key, FloatDistribution(low, high, log=log)


def _ends(values: Any) -> Sequence[Any]:
    return getattr(values, "choices", None) or [values.low, values.high]


def ranking_rows(result: Mapping[str, Any]) -> list[list[str]]:
    """A heading, then the trials from best to worst."""
    keys = list(result["best"]["settings"])
    rows = [["trial", *keys, result["judge"], "by seed"]]
    for trial in result["trials"]:
        settings = [trial["settings"][key] for key in keys]
        scores = ", ".join(map(_figure, trial["scores"])) or trial["error"]
        mean = "failed" if trial["value"] is None else _figure(trial["value"])
        rows.append([str(trial["trial"]), *map(_figure, settings), mean, scores])
    return rows


def verdict(result: Mapping[str, Any]) -> str:
    best = result["best"]
    fresh = ", ".join(map(score_text, best["fresh_scores"]))
    return f"Trial {best['trial']} is best. Judged again on fresh games: {fresh}."


def _figure(value: Any) -> str:
    return figure(value) if isinstance(value, float) else str(value)
