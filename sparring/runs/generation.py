"""One run that adds games to a dataset, and trains nothing."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from sparring.core.seeds import derive_seed
from sparring.infra.workers.pool import Pool, training_pool
from sparring.recipes.recipe import Recipe
from sparring.registry.datasets import Dataset, Shard
from sparring.registry.models import Registry
from sparring.registry.versions import Version
from sparring.runs.budget import RunBudget
from sparring.runs.prefect_run import RunMonitor, say
from sparring.runs.request import Request, settled_staging
from sparring.runs.round import Round, failed_attempts
from sparring.runs.training import start_learner
from sparring.runs.validation import load_great_expectations


@contextlib.contextmanager
def start_generation(request: Request, dataset_name: str | None) -> Iterator["Generation"]:
    """Locks the dataset and starts the workers."""
    registry = Registry()
    recipe, _ = request.continued(registry)
    with (
        request.dataset_to_fill(dataset_name) as dataset,
        training_pool(recipe, request.store, None, load_great_expectations, learns=False) as pool,
    ):
        generation = Generation(request, recipe, registry, pool, dataset)
        with RunMonitor(generation.budget.share_done, pool.cancelled):
            yield generation


class Generation:
    def __init__(
        self, request: Request, recipe: Recipe, registry: Registry, pool: Pool, dataset: Dataset
    ) -> None:
        self._model = request.model
        self._store = request.store
        self._recipe = recipe
        self._registry = registry
        self._pool = pool
        self._dataset = dataset
        self._folder = f"datasets/{dataset.name}"
        self._shards_before = len(dataset.shards)
        self._version: Version | None = None
        # The name of the version that plays: empty for new weights, None before the first round.
        self._player: str | None = None
        self.budget = RunBudget(request.limit)

    def is_over(self) -> bool:
        return self.budget.rounds > 0 and self.budget.is_last()

    def new_round(self) -> Round:
        """Each is played by the version that is in staging when it begins."""
        self._version = settled_staging(self._registry, self._store, self._model)
        player = str(self._version or "")
        if player != self._player:
            recipe, origin = self._recipe, self._version and self._version.origin
            if origin:
                recipe = recipe.resumed(origin.phase, origin.steps)
            start_learner(self._pool, self._registry, recipe, self._version)
            say(f"Adding games of {player or 'an untrained learner'} to {self._dataset.name}.")
            self._player = player
        number = self._dataset.rounds + 1
        attempt = failed_attempts(self._store, self._folder, number)
        return Round(
            self._recipe,
            self._store,
            self._pool,
            folder=self._folder,
            number=number,
            parent=self._version,
            seed=derive_seed(self._recipe.seed, "generate", number, attempt),
            learns=False,
        )

    def finish_round(self, round_: Round, shards: list[Shard]) -> None:
        self._dataset = self._dataset.add_round(self._store, shards, self._player or "")
        self.budget.finish_round(time.monotonic() - round_.started)
        # The pool keeps its spans until they are taken.
        self._pool.take_busy_seconds()
        say(f"round {round_.number}  {sum(shard.games for shard in shards):,} games  valid")

    def summary(self) -> dict[str, Any]:
        added = self._dataset.shards[self._shards_before :]
        return {
            "dataset": self._dataset.name,
            "folder": self._store.address(self._folder),
            "version": self._version.number if self._version else None,
            "rounds": self.budget.rounds,
            "games": sum(shard.games for shard in added),
            "steps": sum(shard.steps for shard in added),
        }
