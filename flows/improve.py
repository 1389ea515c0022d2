"""The improve flow: rounds of self-play, training, validation, registration and judging."""

import time
from typing import Any

from prefect import flow, get_run_logger
from prefect.task_runners import ThreadPoolTaskRunner

from sparring.flows.pace import Pace
from sparring.flows.request import Request
from sparring.flows.side_by_side import side_by_side
from sparring.infra import progress
from sparring.judges.schedule import Schedule
from sparring.registry.models import Registry
from sparring.registry.names import PRODUCTION
from sparring.registry.versions import Version
from sparring.tasks.evaluate import evaluate, time_judges
from sparring.tasks.expectations import BadRecords, load_great_expectations
from sparring.tasks.pool import training_pool
from sparring.tasks.promote import promote
from sparring.tasks.register import register
from sparring.tasks.self_play import self_play
from sparring.tasks.train import train
from sparring.tasks.training import Training
from sparring.tasks.validate import validate


# The three tasks of a round wait on each other, so each needs a thread whatever the settings say.
@flow(task_runner=ThreadPoolTaskRunner(max_workers=3), persist_result=False)
def improve(
    recipe: str,
    name: str | None = None,
    rounds: int | None = None,
    budget: str | None = None,
    actors: int | None = None,
    seed: int | None = None,
    settings: list[str] | None = None,
) -> dict[str, Any]:
    """Trains a model on from its staging version. The arguments are those of `sparring train`."""
    request, registry = Request(recipe, name, rounds, budget, actors, seed, settings), Registry()
    with request.trainer_lock():
        chosen, changes = request.continued(registry)
        for change in changes:
            _report(f"Changed since the last round: {change}.")
        with training_pool(chosen, request.store, request.dataset, load_great_expectations) as pool:
            training = Training(request.model, chosen, registry, request.store, pool)
            with training.lineage.running():
                _report(training.describe_start())
                totals = _play_rounds(training, Pace(request.limit))
    return {"model": request.model, **registry.stages(request.model), **totals}


def play_round(training: Training) -> tuple[Version | None, int]:
    """The new version, unless the round is void, and the steps played."""
    this, parent = training.begin_round()
    try:
        shards, trained, validated = side_by_side(
            this,
            lambda: self_play.submit(this),
            lambda: train.submit(this, training.checkpoint_key(this)),
            lambda: validate.submit(this),
        )
        version = register(training, this, parent, trained, validated)
    except BadRecords as error:
        raise training.set_aside(this, error) from error
    return version, sum(shard.steps for shard in shards)


def judge(
    training: Training, version: Version, schedule: Schedule, pace: Pace, last: bool
) -> tuple[str, bool]:
    """Lets the judges that are due sit. Gives their findings in words, and whether the gate sat."""
    if not (last or pace.leaves_room_to_judge()):
        return "", False
    judges, gate_sits = schedule.next_sitting(pace.elapsed, last)
    if not judges:
        return "", False
    champion = training.lineage.stage(PRODUCTION) if gate_sits else None
    findings = evaluate(training, version, judges, champion, schedule.gating, pace.deadline(last))
    for name, seconds in findings.seconds.items():
        schedule.charge(name, seconds)
    words = [f"{name} {score}" for name, score in findings.scores.items()]
    if gate_sits:
        pace.expect_judging(2 * findings.look_seconds, training.recipe.gate.looks)
        words.append(promote(training, version, champion, findings))
    return "  ".join(words), gate_sits


def _play_rounds(training: Training, pace: Pace) -> dict[str, Any]:
    schedule = Schedule({name: judging for name, (judging, _) in training.recipe.judges.items()})
    steps, busy, last = 0, 0.0, False
    training.tidy()
    while not last:
        started = time.monotonic()
        version, played = play_round(training)
        seconds = time.monotonic() - started
        pace.finish_round(seconds)
        if version and pace.needs_judging_cost and not pace.is_last():
            players = 1 + bool(training.lineage.stage(PRODUCTION))
            pace.expect_judging(
                players * time_judges(training, version), training.recipe.gate.looks
            )
        steps, last = steps + played, pace.is_last()
        if version is None:
            _report("The round is void: staging was moved while it ran.")
        else:
            found, gated = judge(training, version, schedule, pace, last)
            # If the gate has used up the budget, its version may as well be the last.
            last = last or (gated and pace.is_last())
            head = f"round {version.origin.round}  v{version.number}"
            _report(f"{head}  {played / seconds:,.0f} steps/s  {found}".rstrip())
        training.tidy()
        busy += training.pool.take_busy_seconds()
    total = pace.elapsed
    seconds_by_use = {"total": total, "orchestration": max(0.0, total - busy)}
    return {"rounds": pace.rounds, "steps": steps, "seconds": seconds_by_use}


def _report(line: str) -> None:
    progress.say(line)
    get_run_logger().info("%s", line)
