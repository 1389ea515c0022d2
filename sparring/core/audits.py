"""The audit of game records: their replay under the rules, reduced to what decides each check."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from sparring.core.arrays import Array, Arrays
from sparring.core.errors import SparringError
from sparring.core.records import ORIGIN, OUTSIDE, Check, Records

_RUN_LENGTH = 32
# Valid records raise a false alarm less than once in 2 ** this shards.
_MARGIN_BITS = 30


class BadRecords(SparringError):
    def __init__(self, rule: str, *place: int, detail: str = "") -> None:
        """`place` is the actor, the tick and the game, as far as they are known."""
        known = dict(zip(("actor", "tick", "game"), place, strict=False))
        self.finding = {"rule": rule, **known, "detail": detail}
        message = f'The rule "{rule}" is broken'
        if known:
            message += " at " + ", ".join(f"{key} {value}" for key, value in known.items())
        if detail:
            message += f" ({detail})"
        super().__init__(f"{message}.")

    def __reduce__(self) -> tuple[Any, ...]:
        # It travels from a worker, and its message is not what the constructor takes.
        return BadRecords.__new__, (BadRecords, *self.args), self.__dict__


@dataclass
class Audit:
    """A column is within bounds exactly when its extremes are, so only those are kept."""

    checks: list[Check] = field(default_factory=list)
    # By column, its least and its greatest value, which are NaN if any value is.
    extremes: Arrays = field(default_factory=dict)
    # For each check that some row breaks, the first such row.
    breaches: dict[Check, BadRecords] = field(default_factory=dict)

    def add(self, check: Check, values: Array | None, place: Callable[[int], list[int]]) -> None:
        """A column that is missing, empty or not of numbers has no extremes, and so cannot pass."""
        self.checks.append(check)
        if values is None or values.dtype.kind not in "fiub" or not len(values):
            return
        self.extremes[check.column] = ends = np.array([values.min(), values.max()], float)
        if _outside(ends, check).any():
            rows = np.flatnonzero(_outside(values.astype(float), check))
            more = f", and {len(rows) - 1:,} more" if len(rows) > 1 else ""
            detail = f"{check.column} is {float(values[rows[0]]):.4g}{more}"
            self.breaches[check] = BadRecords(check.rule, *place(int(rows[0])), detail=detail)

    def add_delivery(self, records: pa.Table, actors: int, ticks: Sequence[int]) -> None:
        offsets = np.searchsorted(ticks, records["tick"].to_numpy())
        players = records["actor"].to_numpy()
        own = players != OUTSIDE
        games = np.bincount((offsets * actors + players)[own], minlength=len(ticks) * actors)
        games += np.bincount(offsets[~own], minlength=len(ticks)).repeat(actors)
        check = Check("every actor delivers games in every tick", "games", 1, math.inf)
        self.add(check, games, lambda row: [row % actors, ticks[row // actors]])

    def add_games(
        self, kind: Records, records: pa.Table, lag: int | None, may_repeat: bool
    ) -> None:
        origin = {name: records[name].to_numpy() for name in ORIGIN.names}

        def place(row: int) -> list[int]:
            return [int(origin[key][row]) for key in ("actor", "tick", "game")]

        for column in kind.schema:
            rule, name = "records have the game's columns", column.name
            if name not in records.column_names or records[name].type != column.type:
                raise BadRecords(rule, *place(0)[:2], detail=f"{name} must be {column.type}")
            if records[name].null_count:
                row = int(np.argmax(records[name].is_null().to_numpy()))
                raise BadRecords(rule, *place(row), detail=f"{name} is missing")

        columns = kind.audit(records)
        for check in kind.checks:
            self.add(check, columns.get(check.column), place)
        if lag is not None:
            ages = origin["tick"] - origin["weights_tick"]
            self.add(Check("weights are fresh", "weights_age", 0, lag), ages, place)
        if not may_repeat:
            self._add_repeats(columns["fingerprint"], origin["actor"], place)

    def _add_repeats(
        self, fingerprints: Array, actors: Array, place: Callable[[int], list[int]]
    ) -> None:
        # Actor by actor, so that a copied stream is seen however small its batches are.
        order = np.argsort(actors, kind="stable")
        found = repeated_runs(fingerprints[order])
        repeats, earlier = order[found >= 0], order[found[found >= 0]]
        check = Check("actors play different games", "repeated", 0, 0)
        self.add(check, found >= 0, place)
        if len(repeats):
            first = repeats.argmin()
            detail = "the same as actor {}, tick {}, game {}".format(*place(earlier[first]))
            self.breaches[check] = BadRecords(check.rule, *place(repeats[first]), detail=detail)


def _outside(values: Array, check: Check) -> Array:
    return np.asarray(~(np.isfinite(values) & (values >= check.low) & (values <= check.high)))


def repeated_runs(fingerprints: Array) -> Array:
    """For each game [n], the earlier game at which the run that it starts also starts, or -1.

    This finds games that were delivered twice, as when two actors share a seed. In a tiny game
    equal games are natural, so single ones prove nothing. A run of games that comes again in the
    same order cannot be chance, once each game's own frequency is allowed for.
    """
    earlier = np.full(len(fingerprints), -1)
    if len(fingerprints) <= _RUN_LENGTH:
        return earlier
    # A rolling hash of each run, built by doubling its width.
    runs = fingerprints.astype(np.uint64)
    width = 1
    while width < _RUN_LENGTH:
        runs = _mix(runs[:-width]) + runs[width:]
        width *= 2
    if np.diff(np.sort(runs)).all():
        return earlier

    _, kind, counts = np.unique(fingerprints, return_inverse=True, return_counts=True)
    bits = np.concatenate([[0], np.cumsum(np.log2(len(fingerprints) / counts)[kind])])
    unlikely = (
        bits[_RUN_LENGTH:] - bits[:-_RUN_LENGTH] > 2 * np.log2(len(fingerprints)) + _MARGIN_BITS
    )
    _, first, run_kind = np.unique(runs, return_index=True, return_inverse=True)
    repeats = np.flatnonzero(unlikely & (first[run_kind] < np.arange(len(runs))))
    earlier[repeats] = first[run_kind[repeats]]
    return earlier


def _mix(values: Array) -> Array:
    mixed = (values + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return (mixed ^ (mixed >> np.uint64(29))) * np.uint64(0xBF58476D1CE4E5B9)
