"""Trajectories as records, and their audit. The format is in docs/formats.md."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from sparring.core.arrays import Array, Arrays
from sparring.core.errors import SparringError
from sparring.core.game import Game
from sparring.core.records import (
    Check,
    Records,
    bytes_column,
    entry_sizes,
    flat_bytes,
    flat_column,
    list_column,
)
from sparring.core.spec import Spec
from sparring.core.state import State
from sparring.core.trajectories import Trajectories, replay

# The `side` of a game in which the learner played every seat.
ALL_SIDES = -1
# In place of a version, as the `opponent`: a bot of the league, and a teacher that had every seat.
BOT, TEACHER = -1, -2
# In place of a log-probability: the random move of an exploring start.
FORCED = -10_000.0
_FINITE = float(np.finfo(np.float32).max)

SCHEMA = pa.schema(
    {
        "steps": pa.int32(),
        "seed": pa.int64(),
        "side": pa.int8(),
        "opponent": pa.int32(),
        "outcome": pa.float32(),
        "lengths": pa.list_(pa.int32()),
        "ended": pa.list_(pa.int8()),
        "observations": pa.large_binary(),
        "legal": pa.large_binary(),
        "actions": pa.list_(pa.float32()),
        "rewards": pa.list_(pa.float32()),
        "log_probabilities": pa.list_(pa.float32()),
    }
)
_CHECKS = (
    Check("every decision has an observation, an action and a reward", "malformed", 0, 0),
    Check("observations are finite", "largest_observation", 0, _FINITE),
    Check("rewards are finite", "largest_reward", 0, _FINITE),
    Check("outcomes are finite", "outcome", -_FINITE, _FINITE),
    Check("log-probabilities are finite", "largest_log", 0, _FINITE),
    Check("every action is legal", "illegal_actions", 0, 0),
)
_REPLAY_CHECK = Check("games replay as they were recorded", "replay_errors", 0, 0)


class TrajectoryColumns:
    """Writes and reads them. A learner that needs more of each decision adds columns."""

    schema = SCHEMA
    # Whether observations are stored. Without them, games are always replayed.
    observed = True

    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    def write(
        self,
        trajectories: Trajectories,
        seeds: Array,
        outcomes: Array,
        sides: Array | int = ALL_SIDES,
        opponents: Array | int = 0,
    ) -> pa.Table:
        """`sides` are the learner's, in games against the league's versions `opponents`."""
        spec, count = self._spec, len(seeds)
        seats = np.full(count, spec.seats)
        sides = np.full(count, sides, np.int8)
        lengths = trajectories.lengths.reshape(count, spec.seats)
        decisions = lengths.sum(axis=1)
        columns = [
            (lengths * self._learning(sides)).sum(axis=1).astype(np.int32),
            seeds,
            sides,
            np.full(count, opponents, np.int32),
            outcomes.astype(np.float32),
            list_column(lengths.astype(np.int32).ravel(), seats),
            list_column(trajectories.terminated.astype(np.int8), seats),
            bytes_column(trajectories.observations, decisions + seats),
            bytes_column(np.packbits(trajectories.legal, axis=1), decisions + seats),
            list_column(trajectories.actions.astype(np.float32).ravel(), decisions * spec.width),
            list_column(trajectories.rewards, decisions),
            list_column(trajectories.log_probabilities, decisions),
        ]
        return pa.table(columns, schema=SCHEMA)

    def read(self, table: pa.Table) -> Trajectories:
        """For a learner, which meets records before validation does."""
        if not set(self.schema.names) <= set(table.column_names) or (
            self.observed and not entry_sizes(table, "observations").any()
        ):
            raise SparringError("These records were made by another kind of learner.")
        if not self._is_well_formed(table).all():
            raise SparringError("The learner was given records whose columns do not agree.")
        trajectories = self._read(table)
        if self._illegal(trajectories).any():
            raise SparringError("The learner was given records with an illegal action.")
        return trajectories

    def read_learners(self, tables: Sequence[pa.Table]) -> tuple[Trajectories, Array]:
        """The trajectories of the seats that the learner played, and their teams."""
        table = pa.concat_tables(tables)
        trajectories = self.read(table)
        kept = self._learning(table["side"].to_numpy()).ravel() & (trajectories.lengths > 0)
        return trajectories.take(kept), np.tile(self._spec.teams, table.num_rows)[kept]

    def _learning(self, sides: Array) -> Array:
        """Whether the learner had each seat [games, seats]."""
        return np.asarray((sides[:, None] == ALL_SIDES) | (sides[:, None] == self._spec.team_of))

    def _illegal(self, trajectories: Trajectories) -> Array:
        spec, actions = self._spec, trajectories.actions
        if not spec.heads:
            return np.asarray(~np.isfinite(actions).all(axis=1))
        within = (actions >= 0) & (actions < np.diff(spec.edges))
        choices = np.where(within, actions, 0) + spec.edges[:-1]
        allowed = trajectories.legal[trajectories.decisions()[:, None], choices]
        return np.asarray(~(within & allowed).all(axis=1))

    def _read(self, table: pa.Table) -> Trajectories:
        spec = self._spec
        lengths = flat_column(table, "lengths").astype(np.int64)
        views = lengths.sum() + len(lengths)
        actions = flat_column(table, "actions")
        if spec.heads:
            is_whole = (np.abs(actions) < 2**24) & (actions == np.floor(actions))
            actions = np.where(is_whole, actions, -1)
        shape = spec.shape if self.observed else (0,)
        packed = flat_bytes(table, "legal").reshape(views, self._mask_bytes)
        return Trajectories(
            lengths,
            flat_column(table, "ended").astype(bool),
            flat_bytes(table, "observations").view(spec.dtype).reshape(views, *shape),
            np.unpackbits(packed, axis=1, count=spec.choices).view(bool),
            actions.astype(spec.action_type).reshape(-1, spec.width),
            flat_column(table, "rewards"),
            flat_column(table, "log_probabilities"),
        )

    def _is_well_formed(self, table: pa.Table) -> Array:
        """Whether the columns of each game [games] agree in length."""
        seats = self._spec.seats
        formed = (entry_sizes(table, "lengths") == seats) & (entry_sizes(table, "ended") == seats)
        if not formed.all():
            return np.asarray(formed)
        lengths = flat_column(table, "lengths").astype(np.int64).reshape(-1, seats)
        decisions = lengths.sum(axis=1)
        formed &= (decisions > 0) & (lengths >= 0).all(axis=1)
        for name, size in self._sizes(decisions).items():
            formed &= entry_sizes(table, name) == size
        if not formed.all():
            return np.asarray(formed)
        return np.asarray(self._steps(table, lengths) == table["steps"].to_numpy())

    def _sizes(self, decisions: Array) -> Arrays:
        """What the entries of each column should hold, in games of so many decisions."""
        spec = self._spec
        views = decisions + spec.seats
        observation_bytes = spec.size * np.dtype(spec.dtype).itemsize if self.observed else 0
        return {
            "observations": views * observation_bytes,
            "legal": views * self._mask_bytes,
            "actions": decisions * spec.width,
            "rewards": decisions,
            "log_probabilities": decisions,
        }

    def _steps(self, table: pa.Table, lengths: Array) -> Array:
        return np.asarray((lengths * self._learning(table["side"].to_numpy())).sum(axis=1))

    @property
    def _mask_bytes(self) -> int:
        return -(-self._spec.choices // 8)


class TrajectoryRecords(TrajectoryColumns, Records):
    def __init__(self, game: Game) -> None:
        super().__init__(game.spec)
        self.game = game
        self._replays = game.replays or not self.observed
        self.checks = [*_CHECKS, _REPLAY_CHECK] if self._replays else [*_CHECKS]
        # Kept, since an outside game's tables are slow to make.
        self._state: State | None = None

    def audit(self, table: pa.Table) -> Arrays:
        formed = self._is_well_formed(table)
        columns = {check.column: np.zeros(len(formed)) for check in self.checks}
        columns["malformed"] = ~formed
        columns["outcome"] = table["outcome"].to_numpy()
        columns["fingerprint"] = table["seed"].to_numpy()
        if len(formed) and formed.all():
            columns |= self._audit_trajectories(table, self._read(table))
        return columns

    def transcribe(self, table: pa.Table) -> list[str]:
        lines = []
        for game in table.select(["steps", "side", "opponent", "outcome"]).to_pylist():
            line = f"{game['steps']} decisions, outcome {game['outcome']:.4g}"
            if game["side"] != ALL_SIDES:
                rival = "a bot" if game["opponent"] == BOT else f"v{game['opponent']}"
                line += f", as team {game['side']} against {rival}"
            lines.append(line)
        return lines

    def restarted(self, table: pa.Table) -> Iterator[tuple[pa.Table, State]]:
        """The games in parts, each with a state whose first tables stand at their starts."""
        most = min(table.num_rows, self.game.most_tables)
        if self._state is None or self._state.count < most:
            self._state = self.game.new_state(most)
        for first in range(0, table.num_rows, most):
            part = table.slice(first, most)
            self._state.reset(np.arange(part.num_rows), part["seed"].to_numpy())
            yield part, self._state

    def _audit_trajectories(self, table: pa.Table, trajectories: Trajectories) -> Arrays:
        spec = self._spec
        decisions = trajectories.lengths.reshape(-1, spec.seats).sum(axis=1)
        firsts = np.cumsum(decisions) - decisions
        columns = {
            "largest_reward": np.maximum.reduceat(np.abs(trajectories.rewards), firsts),
            "largest_log": np.maximum.reduceat(np.abs(trajectories.log_probabilities), firsts),
            "illegal_actions": np.add.reduceat(self._illegal(trajectories), firsts, dtype=np.int64),
        }
        if self.observed and trajectories.observations.dtype.kind == "f":
            starts = (firsts + np.arange(len(firsts)) * spec.seats) * spec.size
            sizes = np.abs(trajectories.observations.ravel())
            columns["largest_observation"] = np.maximum.reduceat(sizes, starts)
        if self._replays and not columns["illegal_actions"].any():
            errors = []
            for part, state in self.restarted(table):
                differs = replay(state, self._read(part))
                missed = np.abs(state.results()[: len(differs), 0] - part["outcome"].to_numpy())
                errors.append(differs | (missed > 1e-3))
            columns["replay_errors"] = np.concatenate(errors)
        return columns
