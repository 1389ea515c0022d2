"""The improve flow: rounds of self-play, training, validation, registration and judging."""

from typing import Any

from prefect import flow
from prefect.task_runners import ThreadPoolTaskRunner

from sparring.runs.parameters import (
    Actors,
    Budget,
    NewName,
    RecipeName,
    Rounds,
    Seed,
    Settings,
    Source,
)
from sparring.runs.request import Request
from sparring.runs.training import Training, start_training
from sparring.runs.unattended import unattended
from sparring.tasks.cross_table import play_cross_table
from sparring.tasks.evaluate import evaluate
from sparring.tasks.league import gather_league, rate
from sparring.tasks.promote import promote
from sparring.tasks.register import register
from sparring.tasks.self_play import self_play
from sparring.tasks.train import train
from sparring.tasks.validate import validate


def play_round(run: Training) -> None:
    with run.new_round() as round_:
        round_.league = gather_league(run, round_.parent)
        tasks = self_play.submit(round_), train.submit(round_), validate.submit(round_)
        conclude_last_round(run)
        run.await_round(round_, *tasks)
    if run.next_round_needs_version():
        stage_candidate(run)
    run.plan_next_round()


def stage_candidate(run: Training) -> None:
    if run.candidate and not run.candidate.is_registered:
        version = register(run, run.candidate)
        if version and run.recipe.league.size:
            rate(run, version)


def conclude_last_round(run: Training) -> None:
    if not run.candidate:
        return
    stage_candidate(run)
    if evaluation := run.plan_evaluation(run.candidate.version):
        findings = evaluate(run, evaluation)
        if evaluation.gated:
            run.monitor.raise_if_cancelled()
            promote(run, evaluation, findings)
    run.finish_round(run.candidate)


# The three tasks of a round wait on each other, so each needs a thread whatever the settings say.
@flow(task_runner=ThreadPoolTaskRunner(max_workers=3), persist_result=False)
@unattended
def improve(
    recipe: RecipeName,
    name: NewName = None,
    rounds: Rounds = None,
    budget: Budget = None,
    actors: Actors = None,
    seed: Seed = None,
    settings: Settings = None,
    start_from: Source = None,
) -> dict[str, Any]:
    """Trains a model on from its staging version, and promotes what is proven better."""
    request = Request(recipe, name, rounds, budget, actors, seed, settings, start_from)
    with start_training(request) as run:
        while not run.is_last_round:
            play_round(run)
        conclude_last_round(run)
        run.report.cross_table = play_cross_table(run, run.budget.cross_table_deadline())
        return run.summary()
