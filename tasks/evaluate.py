"""Evaluation: the judges that are due score a version, as fetched from the registry."""

import dataclasses
from collections.abc import Sequence

from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.judges.trial import Findings, Trial
from sparring.registry.players import fetch_player
from sparring.registry.versions import Version
from sparring.seeds import derive_seed
from sparring.tasks.training import Training


@task(task_run_name="evaluate, v{version.number}", cache_policy=NO_CACHE, persist_result=False)
def evaluate(
    training: Training,
    version: Version,
    judges: Sequence[str],
    champion: Version | None,
    gating: Sequence[str],
    deadline: float,
) -> Findings:
    """The champion is scored afresh by today's judges, never taken from an earlier sitting."""
    recipe, registry = training.recipe, training.registry
    trial = Trial(recipe, training.pool, derive_seed(recipe.seed, "judge", version.number))
    rival = fetch_player(registry, champion) if champion else None
    findings = trial.hold(fetch_player(registry, version), judges, rival, gating, deadline)
    for name, score in findings.scores.items():
        if recipe.against_champion(name):
            continue
        training.curve_names[name] = training.lineage.curves.record_score(
            version, name, dataclasses.asdict(recipe.judges[name][1]), score
        )
    return findings


def time_judges(training: Training, version: Version) -> float:
    """What one look at one player would cost, for a budget that must leave room for it."""
    trial = Trial(training.recipe, training.pool, derive_seed(training.recipe.seed, "timing"))
    return trial.rehearse(fetch_player(training.registry, version), len(training.pool.workers))
