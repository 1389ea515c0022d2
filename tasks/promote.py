"""Promotion: the gate's evidence is stored, and `production` moves if it says so."""

from dataclasses import asdict
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.judges.evaluation import EvaluationResult
from sparring.registry.evidence import verdict_text
from sparring.runs.training import Evaluation, Training, timed


@task(
    task_run_name="promote, v{evaluation.candidate.number}",
    cache_policy=NO_CACHE,
    persist_result=False,
)
@timed("promotion")
def promote(training: Training, evaluation: Evaluation, findings: EvaluationResult) -> None:
    # Until there is a champion, the verdicts say nothing of progress.
    training.note_test(evaluation.candidate, findings.decision.promotes or not evaluation.champion)
    evidence = training.lineage.record_verdict(
        evaluation.candidate,
        evaluation.champion,
        _evidence(training, findings),
        promote=findings.decision.promotes,
    )
    training.report.add_verdict(evaluation.candidate, evidence)
    training.notes["verdict"] = f"{verdict_text(evidence)}: {evidence['outcome']}"
    training.reserve_for_gate(findings.look_seconds)


def _evidence(training: Training, findings: EvaluationResult) -> dict[str, Any]:
    table = training.recipe.to_table()
    return {
        "verdict": findings.decision.verdict,
        "reason": findings.decision.reason,
        "looks": findings.looks,
        "risk": findings.alpha,
        "allowance": training.evaluator.alpha_spending.to_tag(),
        "plateau": asdict(training.plateau),
        "scores": {name: asdict(score) for name, score in findings.scores.items()},
        "champion_scores": {name: asdict(s) for name, s in findings.champion_scores.items()},
        "gate": table["gate"],
        "judges": table["judges"],
    }
