"""The commands that train, and those that prepare for it."""

import importlib
import shlex
from collections.abc import Callable, Iterable
from typing import Any

import click

from sparring.cli.command import (
    Report,
    Result,
    WholeNumber,
    command,
    games_option,
    repeated_option,
    run_options,
    seed_option,
)
from sparring.core.errors import SparringError
from sparring.core.limits import MAX_SEEDS
from sparring.infra import progress


@command
@run_options()
@click.option("--from", "start_from", metavar="AGENT", help="start a new model from its weights")
def train(**run: Any) -> Report:
    """Train a model, or continue it; judge it and promote it."""
    from sparring.runs.request import Request
    from sparring.search.playouts import why_no_mcts

    request = Request(**run)
    # Refuses a second trainer before any service starts.
    with request.trainer_lock():
        pass
    result = _run_flow("improve", run, request.continued)

    model, seconds, why = result["model"], result["seconds"], result["why_no_production"]
    stages = [f"{s} is {model}@{result[s]}" for s in ("staging", "production") if result[s]]
    text = (
        f"{result['steps']:,} steps in {seconds['total']:.0f} s "
        f"({seconds['orchestration'] / seconds['total']:.0%} orchestration): {', '.join(stages)}."
    )
    if why:
        text += f"\nThere is no production version. {why}"
    if result["stuck"]:
        text += f"\n{result['stuck']}"
    steps = [f"sparring evaluate {model}@staging" if why else f"sparring evaluate {model}"]
    if result["production"] and request.is_picked and not why_no_mcts(request.recipe.make_game()):
        steps.append(f"sparring compare {model} {model}:mcts --games 100")
    if result["production"] not in (None, 1):
        steps.append(f"sparring compare {model} {model}@1")
    flags = {flag: run[flag] for flag in ("name", "rounds", "budget", "actors")}
    again = _train_line(run["recipe"], run["settings"], **flags)
    steps += [f"sparring status {model}", f"{again}   # to train on"]
    return Report(result, text, "\n  ".join(["Next:", *steps]))


@command
@run_options()
@click.option("--dataset", metavar="NAME", help="default: the model's name")
def generate(dataset: str | None, **run: Any) -> Report:
    """Play and validate games without training, into a dataset."""
    from sparring.runs.request import Request

    request = Request(**run)
    # Refuses a dataset that cannot be filled before any service starts.
    with request.dataset_to_fill(dataset):
        pass
    result = _run_flow("generate", run | {"dataset": dataset}, request.continued)

    games, name = f"{result['games']:,} valid games ({result['steps']:,} steps)", result["dataset"]
    learn = _train_line(run["recipe"], [f"self_play.dataset={name}"], name=f"{name[:56]}-offline")
    text = f"{games} added to {result['folder']}"
    return Report(result, text, f"Next, to learn from them:\n  {learn}")


@command
@click.argument("model", help="its staging version is followed")
@click.option("--budget", metavar="TIME", help="stop after 90s, 5h, ...; default: never")
@click.option(
    "--shards", type=WholeNumber(1), help="stop after so many uploads, of up to 5 s of play each"
)
def agent(model: str, budget: str | None, shards: int | None) -> Report:
    """Play games for a model's trainer, from this or any other machine."""
    from sparring.core.settings import parse_duration
    from sparring.infra.store.opening import open_store
    from sparring.registry.players import open_registry
    from sparring.runs.outside_agent import serve

    seconds = None if budget is None else parse_duration(budget)
    model = model.removesuffix("@staging")
    registry = open_registry(model)
    registry.require_model(model)
    result = serve(registry, open_store(), model, seconds, shards)
    sent = f"{result['games']:,} games ({result['steps']:,} steps)"
    return Report(result, f"{sent} were left for the trainer of {result['model']}.")


@command
@run_options("the sweep's, and the start of its models'; default: RECIPE-sweep")
@repeated_option(
    "--vary",
    metavar="KEY=RANGE",
    required=True,
    help="like learner.q.rate=1e-4..1e-2:log, x=1..8 or x=0.1,0.2",
)
@click.option(
    "--trials",
    type=WholeNumber(1),
    help="in all, with those of earlier calls; default: every combination of lists, else 10",
)
@click.option("--seeds", type=WholeNumber(1, MAX_SEEDS), default=1, help="per trial; default: 1")
@click.option("--judge", metavar="NAME", help="ranks the trials; default: the recipe's first")
@games_option("the judge's; default: the recipe's")
def sweep(**parameters: Any) -> Report:
    """Train a recipe over ranges of settings and seeds, and rank them."""
    from sparring.registry.markdown import aligned
    from sparring.runs.sweep_plan import SweepPlan, ranking_rows, verdict

    result = _run_flow("sweep", parameters, SweepPlan(**parameters).continued)

    header, *rows = ranking_rows(result)
    best = [f"{key}={value}" for key, value in result["best"]["settings"].items()]
    again = _train_line(parameters["recipe"], [*parameters["settings"], *best])
    advice = f"MLflow has the trials, in the experiment {result['experiment']}.\nNext: {again}"
    return Report(result, f"{aligned(rows, header)}\n{verdict(result)}", advice)


@command
@click.argument("recipe", required=False, help="a name, a TOML file, or a game like kalah.py:Kalah")
def recipes(recipe: str | None) -> Report:
    """List the built-in recipes, or print one with every setting."""
    from sparring.recipes.files import descriptions, load_recipe
    from sparring.recipes.writing import annotated_toml
    from sparring.registry.markdown import aligned

    if recipe is not None:
        loaded = load_recipe(recipe)
        return Report({"recipe": loaded.to_table()}, annotated_toml(loaded))
    listed = descriptions()
    advice = "To see or copy every setting of one: sparring recipes leduc"
    return Report({"recipes": listed}, aligned(listed.items()), advice)


@command
@click.argument("game", help="a recipe, or a class as FILE.py:Class")
@click.option("--games", type=WholeNumber(1, 10**6), default=100, help="default: 100")
@seed_option()
def check(game: str, games: int, seed: int) -> Report:
    """Play a game at random, to test masks, endings, seeding and leaks."""
    from sparring.cli.check import check_game

    result = check_game(game, games, seed)
    played = f"{result['games']:,} games ({result['steps']:,} steps)"
    passed = f"{result['game']} passed in {played}: {', '.join(result['passed'])}."
    return Report(result, "\n".join([passed, *result["notes"]]))


def _train_line(recipe: str, settings: Iterable[str], **flags: object) -> str:
    words = ["sparring", "train", recipe]
    for flag, value in flags.items():
        if value is not None:
            words += [f"--{flag}", str(value)]
    for setting in settings:
        words += ["--set", setting]
    return shlex.join(words)


def _run_flow(name: str, parameters: Result, precheck: Callable[[Any], object]) -> Result:
    """The flow checks everything again, under its lock. Checking first spares a wait."""
    from sparring.infra.services.prefect_server import prefect_api
    from sparring.registry.models import Registry

    progress.show("starting Prefect and MLflow")
    with prefect_api() as wait_for_prefect:
        precheck(Registry())
        # Prefect reads its settings as it is imported, so that waits for the server's address.
        flow = getattr(importlib.import_module(f"sparring.flows.{name}"), name)
        wait_for_prefect()
        from httpx import HTTPError
        from prefect.exceptions import CancelledRun

        try:
            return dict(flow(**parameters))
        except CancelledRun:
            raise SparringError("Cancelled in Prefect. Finished rounds are kept.") from None
        except HTTPError as error:
            # What ended the run matters more than that Prefect could not be told of it.
            first_line = str(error).partition("\n")[0]
            raise _root_cause(error) or SparringError(f"Prefect failed: {first_line}") from None


def _root_cause(error: BaseException | None) -> SparringError | None:
    while error and not isinstance(error, SparringError):
        error = error.__context__
    return error if isinstance(error, SparringError) else None
