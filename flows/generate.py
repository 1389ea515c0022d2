"""The generate flow: self-play and validation, with no training. It adds to a dataset."""

from typing import Annotated, Any

from prefect import flow
from prefect.task_runners import ThreadPoolTaskRunner
from pydantic import Field

from sparring.registry import markdown
from sparring.runs.generation import start_generation
from sparring.runs.parameters import Actors, Budget, NewName, RecipeName, Rounds, Seed, Settings
from sparring.runs.prefect_run import post
from sparring.runs.request import Request
from sparring.runs.round import results
from sparring.runs.unattended import unattended
from sparring.tasks.self_play import self_play
from sparring.tasks.validate import validate


@flow(task_runner=ThreadPoolTaskRunner(max_workers=2), persist_result=False)
@unattended
def generate(
    recipe: RecipeName,
    name: NewName = None,
    dataset: Annotated[str | None, Field(description="By default the model's name")] = None,
    rounds: Rounds = None,
    budget: Budget = None,
    actors: Actors = None,
    seed: Seed = None,
    settings: Settings = None,
) -> dict[str, Any]:
    """Plays and validates games with the model's staging version, or else with new weights."""
    if rounds is None and budget is None:
        rounds = 1
    request = Request(recipe, name, rounds, budget, actors, seed, settings)
    with start_generation(request, dataset) as run:
        while not run.is_over():
            with run.new_round() as round_:
                _, validated = results(self_play.submit(round_), validate.submit(round_))
            run.finish_round(round_, validated.shards)
    result = run.summary()
    added = f"{result['games']:,} valid games added to {result['dataset']}."
    post("games", result["dataset"], markdown.text(added))
    return result
