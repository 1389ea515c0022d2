"""The generate flow: self-play and validation, with no training. It adds to a dataset."""

from typing import Any

from prefect import flow
from prefect.task_runners import ThreadPoolTaskRunner

from sparring.flows.pace import Pace
from sparring.flows.request import Request
from sparring.flows.side_by_side import side_by_side
from sparring.infra import progress
from sparring.registry.models import Registry
from sparring.registry.names import STAGING
from sparring.seeds import derive_seed
from sparring.tasks.expectations import BadRecords, load_great_expectations
from sparring.tasks.pool import training_pool
from sparring.tasks.round import Round
from sparring.tasks.self_play import self_play
from sparring.tasks.training import failed_attempts, set_aside, start_learner
from sparring.tasks.validate import validate


@flow(task_runner=ThreadPoolTaskRunner(max_workers=2), persist_result=False)
def generate(
    recipe: str,
    name: str | None = None,
    dataset: str | None = None,
    rounds: int | None = None,
    budget: str | None = None,
    actors: int | None = None,
    seed: int | None = None,
    settings: list[str] | None = None,
) -> dict[str, Any]:
    """Plays with the model's staging version, or with new weights if it has none."""
    rounds = 1 if rounds is None and budget is None else rounds
    request, registry = Request(recipe, name, rounds, budget, actors, seed, settings), Registry()
    (chosen, _), store = request.continued(registry), request.store
    version = registry.version(request.model, STAGING)
    with (
        request.dataset_to_fill(dataset) as filled,
        training_pool(chosen, store, None, load_great_expectations) as pool,
    ):
        start_learner(pool, registry, chosen, version)
        progress.say(f"Adding games of {version or 'an untrained learner'} to {filled.name}.")
        folder, pace, before = f"datasets/{filled.name}", Pace(request.limit), len(filled.shards)
        while not (pace.rounds and pace.is_last()):
            number, started = filled.rounds + 1, pace.elapsed
            records = f"{folder}/records/{number:06}"
            store.delete(records)
            attempt = failed_attempts(store, folder, number)
            round_seed = derive_seed(chosen.seed, "generate", number, attempt)
            tick = version.origin.tick if version else 0
            this = Round(chosen, store, pool, number, tick, records, round_seed, learns=False)
            shards = _play(this, folder)
            filled = filled.add_round(store, shards)
            pace.finish_round(pace.elapsed - started)
            pool.take_busy_seconds()
            progress.say(f"round {number}  {sum(shard.games for shard in shards):,} games  valid")
    added = filled.shards[before:]
    return {
        "dataset": filled.name,
        "folder": store.address(folder),
        "version": version and version.number,
        "rounds": pace.rounds,
        "games": sum(shard.games for shard in added),
        "steps": sum(shard.steps for shard in added),
    }


def _play(this: Round, folder: str) -> Any:
    try:
        return side_by_side(this, lambda: self_play.submit(this), lambda: validate.submit(this))[0]
    except BadRecords as error:
        raise set_aside(this, folder, error) from error
