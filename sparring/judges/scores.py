"""A judge's samples as a score with a 95% interval."""

import math
from dataclasses import dataclass

from sparring.core.arrays import Array
from sparring.core.judge import Judge


@dataclass(frozen=True)
class Score:
    value: float
    # None where one sample cannot give an interval and the game has no bounds.
    low: float | None
    high: float | None
    unit: str
    n: int  # games; 0 for an exact score

    def __str__(self) -> str:
        if not self.n:
            return f"{figure(self.value)} {self.unit} (exact)"
        if self.low is None or self.high is None:
            return f"{figure(self.value)} {self.unit} (too few games for an interval)"
        return f"{figure(self.value)} [{figure(self.low)}, {figure(self.high)}] {self.unit}"


def score_of(judge: Judge, samples: Array) -> Score:
    mean = float(samples.mean())
    unit = judge.own_unit or judge.game.unit
    stake = stake_of(judge)
    if judge.exact:
        return Score(mean, mean, mean, unit, 0)
    games = len(samples) * judge.games_per_sample
    if estimate := judge.estimate(samples):
        return Score(*estimate, unit, games)
    if len(samples) < 2:
        return Score(mean, None if stake is None else -stake, stake, unit, games)
    margin = t_quantile(len(samples) - 1, 0.025) * standard_error(samples)
    bound = math.inf if stake is None or abs(mean) > stake else float(stake)
    return Score(mean, max(mean - margin, -bound), min(mean + margin, bound), unit, games)


def stake_of(judge: Judge) -> float | None:
    return None if judge.own_unit else judge.game.stake


def standard_error(samples: Array) -> float:
    return float(samples.std(ddof=1, dtype="float64")) / math.sqrt(len(samples))


def t_quantile(degrees_of_freedom: int, tail: float) -> float:
    """The value that Student's t exceeds with probability `tail`."""
    # Imported late: the GPU tests and benchmarks load this module where SciPy is not installed.
    from scipy.special import stdtrit

    return -float(stdtrit(degrees_of_freedom, tail))


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4g}"
