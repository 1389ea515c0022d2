"""Each command does its work and gives what `--json` prints."""

import json
from argparse import Namespace
from typing import Any

from sparring.errors import InputError
from sparring.infra import progress

Result = dict[str, Any]
_RUN_ARGUMENTS = ("recipe", "name", "rounds", "budget", "actors", "seed", "settings")


def train(arguments: Namespace) -> Result:
    return _run_flow("improve", arguments)


def generate(arguments: Namespace) -> Result:
    return _run_flow("generate", arguments, dataset=arguments.dataset)


def evaluate(arguments: Namespace) -> Result:
    from sparring.flows import scoring

    sampling = arguments.games, arguments.actors, arguments.seed
    return scoring.evaluate(arguments.agent, arguments.judge, *sampling)


def compare(arguments: Namespace) -> Result:
    from sparring.flows import scoring

    sampling = arguments.games, arguments.actors, arguments.seed
    return scoring.compare(arguments.first, arguments.second, *sampling)


def status(arguments: Namespace) -> Result:
    from sparring.infra.home import home
    from sparring.registry.connection import registry_exists
    from sparring.registry.models import Registry, no_such_model

    registry = Registry() if registry_exists() else None
    names = registry.models() if registry else []
    if arguments.model is not None:
        if arguments.model not in names:
            raise InputError(no_such_model(arguments.model, names))
        names = [arguments.model]
    return {"home": str(home()), "models": {name: _model_status(registry, name) for name in names}}


def recipes(arguments: Namespace) -> Result:
    from sparring.recipes.files import built_in, load_recipe

    if arguments.recipe is not None:
        return {"recipe": load_recipe(arguments.recipe).to_table()}
    return {"recipes": {name: load_recipe(name).description for name in built_in()}}


def _run_flow(name: str, arguments: Namespace, **more: Any) -> Result:
    import importlib

    from sparring.flows.request import Request
    from sparring.infra.prefect_server import prefect_api
    from sparring.registry.models import Registry

    # The flow checks all this again, under its lock. Here it spares a wait before an error.
    parameters = {key: getattr(arguments, key) for key in _RUN_ARGUMENTS}
    request = Request(**parameters)
    with request.dataset_to_fill(more["dataset"]) if more else request.trainer_lock():
        pass
    progress.show("starting Prefect and MLflow")
    with prefect_api() as wait_for_prefect:
        request.continued(Registry())
        flow = getattr(importlib.import_module(f"sparring.flows.{name}"), name)
        wait_for_prefect()
        return dict(flow(**parameters, **more))


def _model_status(registry: Any, name: str) -> Result:
    stages, details = registry.stages(name), {}
    for stage, number in stages.items():
        if number is not None and (version := registry.version(name, number)):
            tags = version.tags
            details[stage] = {
                "round": version.origin.round,
                "steps": version.origin.steps,
                "verdict": tags.get("verdict"),
                "scores": {
                    key.removeprefix("score."): json.loads(text)
                    for key, text in sorted(tags.items())
                    if key.startswith("score.")
                },
            }
    return stages | {"versions": registry.numbers(name), "details": details}
