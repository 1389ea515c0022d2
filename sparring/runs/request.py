"""What a call asks for, checked before any service starts. It imports neither Prefect nor Ray."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager

from sparring.core.devices import pick_device
from sparring.core.errors import InputError
from sparring.core.learner import Algorithm
from sparring.core.settings import parse_duration
from sparring.games.check import check_quickly
from sparring.infra import progress
from sparring.infra.defaults import ray_address
from sparring.infra.services.ray_cluster import local_cores
from sparring.infra.store.base import Store
from sparring.infra.store.opening import open_store
from sparring.infra.workers.placement import no_gpu, require_cores
from sparring.recipes.files import is_picked, load_recipe, override_key
from sparring.recipes.recipe import Recipe
from sparring.recipes.sections import Limit
from sparring.registry.datasets import Dataset
from sparring.registry.models import Registry
from sparring.registry.names import PRODUCTION, STAGING, check_name, model_name
from sparring.registry.players import checked_player
from sparring.registry.stages import Stages
from sparring.registry.versions import Version
from sparring.runs.warm_start import WarmStart, warm_start

# `status` takes the trainer's lock for an instant, to tell a run from one that was killed.
_LOCK_WAIT_SECONDS = 0.3


class Request:
    def __init__(
        self,
        recipe: str,
        name: str | None = None,
        rounds: int | None = None,
        budget: str | None = None,
        actors: int | None = None,
        seed: int | None = None,
        settings: Sequence[str] | None = None,
        start_from: str | None = None,
    ) -> None:
        flags = {"self_play.actors": actors, "seed": seed}
        overrides = [*(settings or ()), *(f"{k}={v}" for k, v in flags.items() if v is not None)]
        self.recipe = load_recipe(recipe, overrides)
        self.model = model_name(recipe, name)
        self.is_picked = is_picked(recipe)
        self.start_from = start_from
        self._reload = functools.partial(load_recipe, recipe, overrides)
        self._seed_given = "seed" in map(override_key, overrides)

        if rounds is not None and rounds < 1:
            raise InputError(f"rounds must be at least 1, not {rounds}.")
        if budget is not None:
            parse_duration(budget)
        asked = rounds is not None or budget is not None
        self.limit = Limit(rounds or 0, budget or "") if asked else self.recipe.limit

        playing = self.recipe.self_play
        if ray_address() is None:
            require_cores(playing.actors, local_cores(), self.recipe.compute.learners)
            if self.recipe.compute.device == "cuda" and pick_device(True) != "cuda":
                raise no_gpu("torch can use no GPU on this machine")
        self.store: Store = open_store()
        self.dataset = None
        algorithm = self.recipe.make_algorithm()
        algorithm.check_libraries()
        if playing.dataset:
            self.dataset = Dataset.open(self.store, playing.dataset, self.recipe, create=False)
        elif type(algorithm).actor is Algorithm.actor:
            algorithm.actor()
        for assumption in check_quickly(self.recipe):
            progress.say(assumption)

    def trainer_lock(self) -> AbstractContextManager[None]:
        busy = (
            f"{self.model} is already being trained. Wait for that run to end, or train another "
            "model with --name."
        )
        return self.store.lock(f"{self.model}.trainer", _LOCK_WAIT_SECONDS, busy)

    @contextlib.contextmanager
    def dataset_to_fill(self, chosen: str | None) -> Iterator[Dataset]:
        if self.dataset:
            raise InputError("generate plays new games, so self_play.dataset must not be set.")
        name = check_name(self.model if chosen is None else chosen, "dataset")
        with self.store.lock(f"{name}.dataset", 0, f"Games are already being added to {name}."):
            yield Dataset.open(self.store, name, self.recipe, create=True)

    def continued(self, registry: Registry) -> tuple[Recipe, list[str]]:
        """The recipe with which the model goes on, before any phase, and how it differs from the
        last one."""
        staging = settled_staging(registry, self.store, self.model)
        if self.start_from:
            self._check_source(is_new=staging is None)
        if staging is None:
            return self.recipe, []
        registry.name_files(self.model, self.recipe.own_files())
        earlier = checked_player(registry, staging).recipe
        recipe = self._reload(earlier)
        if production := registry.version(self.model, PRODUCTION):
            checked_player(registry, production)
        if not self._seed_given:
            recipe = dataclasses.replace(recipe, seed=earlier.seed)
        current = recipe.resumed(staging.origin.phase, staging.origin.steps)
        if refused := current.refused_since(earlier):
            raise InputError(
                f"{staging} cannot go on with another game, network or buffer: "
                f"{'; '.join(refused)}. Keep those settings, or start a new model with --name."
            )
        return recipe, current.changes_since(earlier, only_fixed=False)

    @functools.cached_property
    def warm_start(self) -> WarmStart | None:
        return warm_start(self.start_from, self.recipe) if self.start_from else None

    def _check_source(self, is_new: bool) -> None:
        if is_new and self.warm_start:
            return
        if str(self.start_from).partition("@")[0] == self.model:
            raise InputError(
                f"--from starts a new model, and {self.model} exists. Name the new one with --name."
            )


def settled_staging(registry: Registry, store: Store, model: str) -> Version | None:
    """The staging version, once any rollback that was begun in MLflow has been carried through."""
    if registry.model(model) is None:
        return None
    Stages(registry, store, model).settle().require_staging()
    return registry.version(model, STAGING)
