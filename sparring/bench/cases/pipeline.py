"""The registry and whole rounds, on real services in a home of the timer's own."""

import shutil
from contextlib import ExitStack
from functools import partial

import sparring
from sparring.bench.case import Case, Work
from sparring.bundles.bundle import Bundle
from sparring.infra.home import home
from sparring.infra.services.prefect_server import prefect_api
from sparring.infra.services.ray_cluster import ray_cluster
from sparring.infra.store.opening import open_store
from sparring.recipes.files import load_recipe
from sparring.registry.lineage import Lineage
from sparring.registry.models import Registry
from sparring.registry.names import STAGING
from sparring.registry.versions import Origin, Version


def _staged(registry: Registry) -> Version:
    if registry.version("fetched", STAGING) is None:
        recipe = load_recipe("holdem")
        bundle = Bundle(recipe, recipe.make_algorithm().learner(0, "cpu").export())
        origin = Origin(bundle.digest, 0, 1, 1, 1, "holdem", 1, "", "models/fetched/none", "")
        Lineage(registry, open_store(), "fetched").publish(bundle, origin)
    return registry.require("fetched", STAGING)


def fetching(stack: ExitStack) -> Work:
    version = _staged(registry := Registry())
    forget = partial(shutil.rmtree, home() / "cache", ignore_errors=True)
    return Work(lambda: (forget(), registry.fetch(version)))


def refreshing(stack: ExitStack) -> Work:
    _staged(Registry())
    return Work(sparring.load("fetched@staging").refresh)


def rounds(stack: ExitStack) -> Work:
    """A call of the improve flow, with its workers' start."""
    wait_for_prefect = stack.enter_context(prefect_api())
    stack.enter_context(ray_cluster())
    from sparring.flows.improve import improve

    wait_for_prefect()
    short = ["self_play.ticks_per_round=20", "self_play.steps_per_tick=5000"]
    short.append("learner.exact_iterations=0")
    return Work(partial(improve, "leduc-cfr", rounds=2, settings=short), 2)


CASES = {
    "registry/fetch": Case(fetching),
    "registry/refresh": Case(refreshing),
    "train/rounds": Case(rounds, "rounds", parallel=True),
}
