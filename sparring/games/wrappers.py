"""States that change what another gives. They can be nested."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.episode import pushed
from sparring.core.errors import InputError
from sparring.core.spec import Spec
from sparring.core.state import WRITTEN, BufferedState, State

MOST_FRAMES = 64
_MOST_DEVIATIONS = 10


class _Wrapper(BufferedState):
    def __init__(self, inner: State, spec: Spec) -> None:
        super().__init__(spec, inner.count)
        self._inner = inner

    def results(self) -> Array:
        return self._inner.results()

    def table(self, row: int) -> Any:
        return self._inner.table(row)

    def close(self) -> None:
        self._inner.close()

    def _reset(self, rows: Array, seeds: Array) -> None:
        self._inner.reset(rows, seeds)
        self._take(rows, fresh=True)

    def _step(self, rows: Array, actions: Array) -> None:
        self._inner.step(rows, actions)
        self._take(rows, fresh=False)

    def _take(self, rows: Array, fresh: bool) -> None:
        for name in WRITTEN:
            getattr(self, name)[rows] = getattr(self._inner, name)[rows]
        self._show(rows, self._inner.observe_all()[rows], fresh)

    def _show(self, rows: Array, seen: Array, fresh: bool) -> None:
        self.observations[rows] = seen


class LimitSteps(_Wrapper):
    """Cuts games off after `steps`. That is a truncation, and not an end by the rules."""

    def __init__(self, inner: State, steps: int) -> None:
        if steps < 1:
            raise InputError(f"steps must be at least 1, not {steps}.")
        super().__init__(inner, replace(inner.spec, longest=min(steps, inner.spec.longest)))


class ScaleRewards(_Wrapper):
    def __init__(self, inner: State, factor: float) -> None:
        if not math.isfinite(factor):
            raise InputError(f"factor must be finite, not {factor}.")
        super().__init__(inner, inner.spec)
        self._factor = factor

    def _take(self, rows: Array, fresh: bool) -> None:
        super()._take(rows, fresh)
        self.rewards[rows] *= self._factor


class StackFrames(_Wrapper):
    """Joins what a seat saw at its last `frames` decisions along the last axis, oldest first.
    Those from before the game began are 0."""

    def __init__(self, inner: State, frames: int) -> None:
        if not 1 <= frames <= MOST_FRAMES:
            raise InputError(f"frames must be from 1 to {MOST_FRAMES}, not {frames}.")
        super().__init__(inner, self.spec_of(inner.spec, frames))

    @staticmethod
    def spec_of(spec: Spec, frames: int) -> Spec:
        *leading, last = spec.shape
        return replace(spec, shape=(*leading, last * frames))

    def _show(self, rows: Array, seen: Array, fresh: bool) -> None:
        if fresh:
            self.observations[rows] = 0
        at, seats = np.nonzero(self.acting[rows] | self.over[rows, None])
        held = rows[at], seats
        self.observations[held] = pushed(self.observations[held], seen[at, seats])


class Normalise(_Wrapper):
    """Observations less their running `mean`, over their running spread, and within ±10.
    Setting `frozen` stops both from moving."""

    def __init__(self, inner: State) -> None:
        super().__init__(inner, replace(inner.spec, dtype="float32", scale=1.0, units=None))
        self.mean = np.zeros(inner.spec.shape)
        self.variance = np.ones(inner.spec.shape)
        self.seen = 0
        self.frozen = False

    def _show(self, rows: Array, seen: Array, fresh: bool) -> None:
        if not self.frozen and len(new := seen[self.acting[rows]]):
            self.mean, self.variance = merged_moments(self.mean, self.variance, self.seen, new)
            self.seen += len(new)
        self.observations[rows] = standardised(seen, self.mean, self.variance)


def merged_moments(mean: Array, variance: Array, seen: float, new: Array) -> tuple[Array, Array]:
    """The mean and variance of `seen` earlier rows together with `new` [n, ...]."""
    share = len(new) / (seen + len(new))
    shift = new.mean(axis=0, dtype=np.float64) - mean
    within = (1 - share) * variance + share * new.var(axis=0, dtype=np.float64)
    return mean + share * shift, within + share * (1 - share) * shift**2


def standardised(values: Any, mean: Any, variance: Any) -> Any:
    """Of arrays or of tensors."""
    return ((values - mean) / (variance + 1e-8) ** 0.5).clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
