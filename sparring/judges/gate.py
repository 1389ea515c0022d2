"""The gate: is a candidate better than the champion? Pure statistics; see docs/architecture.md.

Each look doubles the samples and has an equal part of the error rate, so looking often costs
nothing in trust, and stopping early for lack of time only lowers the rate of wrong verdicts.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from sparring.interfaces import Array
from sparring.judges.scores import standard_error
from sparring.judges.student import t_quantile
from sparring.recipes.sections import Gate

Verdict = Literal["better", "worse", "undecided"]
# Below this many samples a mean is not near enough to normal to rest a verdict on.
MIN_SAMPLES = 20


@dataclass(frozen=True)
class Evidence:
    """One judge's samples [n], signed so that higher is better and paired by seed."""

    name: str
    candidate: Array
    champion: Array
    exact: bool = False
    stake: float | None = None
    ranks: bool = True
    bar: float | None = None

    def swapped(self) -> "Evidence":
        return replace(self, candidate=self.champion, champion=self.candidate)


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    reason: str = ""


def decide(evidence: Sequence[Evidence], gate: Gate) -> Decision:
    """The verdict at one of `gate.looks` looks."""
    ranking = [each for each in evidence if each.ranks]
    barred = [each for each in evidence if each.bar is not None]
    # Every way to be called better takes an equal part: each ranking score, and each bar.
    risk = gate.error_rate / gate.looks / (len(ranking) + len(barred))
    ours = [_side_of_bar(each, each.candidate, risk) for each in barred]
    theirs = [_side_of_bar(each, each.champion, risk) for each in barred]
    if -1 in ours and -1 not in theirs:
        return Decision("worse", f"misses the bar of {barred[ours.index(-1)].name}")
    if -1 in theirs and set(ours) == {1}:
        return Decision("better", f"the champion misses the bar of {barred[theirs.index(-1)].name}")
    if _worst_is_higher([each.swapped() for each in ranking], risk):
        return Decision("worse")
    if not _worst_is_higher(ranking, risk):
        return Decision("undecided")
    if 0 in ours and -1 not in theirs:
        return Decision("undecided", f"not yet clear of the bar of {barred[ours.index(0)].name}")
    return Decision("better")


def _worst_is_higher(ranking: Sequence[Evidence], risk: float) -> bool:
    """The worst beats the worst when all the candidate's scores beat one of the champion's."""
    return any(all(_beats(ours, theirs, risk) for ours in ranking) for theirs in ranking)


def _beats(ours: Evidence, theirs: Evidence, risk: float) -> bool:
    if ours.exact:
        return bool(ours.candidate.mean() > theirs.champion.mean())
    if min(len(ours.candidate), len(theirs.champion)) < MIN_SAMPLES:
        return False
    if ours is theirs:
        worst = None if ours.stake is None else -2 * ours.stake
        return above_zero([_with_worst_case(ours.candidate - ours.champion, worst)], risk)
    worst = None if ours.stake is None else -ours.stake
    sides = [ours.candidate, -theirs.champion]
    return above_zero([_with_worst_case(side, worst) for side in sides], risk)


def _with_worst_case(samples: Array, worst: float | None) -> Array:
    """A loss too rare to have been seen yet still counts: assume the next sample is the worst."""
    return samples if worst is None else np.append(samples, worst)


def above_zero(terms: Sequence[Array], risk: float) -> bool:
    """A one-sided t-test on the sum of the means of independent samples."""
    error = math.hypot(*map(standard_error, terms))
    freedom = min(map(len, terms)) - 1
    return bool(sum(term.mean() for term in terms) > t_quantile(freedom, risk) * error)


def _side_of_bar(evidence: Evidence, samples: Array, risk: float) -> int:
    """1 if shown to clear the bar, -1 if shown to miss it, else 0."""
    margin = samples - evidence.bar
    if evidence.exact:
        return 1 if margin.mean() >= 0 else -1
    if len(samples) < MIN_SAMPLES:
        return 0
    return above_zero([margin], risk) - above_zero([-margin], risk)
