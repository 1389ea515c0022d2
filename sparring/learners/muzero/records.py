"""Searched games as records: trajectories, with the search's targets as further columns."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sparring.core.arrays import Array, Arrays, ragged_indices
from sparring.core.copyable import Copyable, CopyableState, Positions
from sparring.core.errors import SparringError
from sparring.core.game import Game
from sparring.core.play import Log
from sparring.core.policy import View
from sparring.core.records import Check, bytes_column, flat_bytes, flat_column, list_column
from sparring.core.state import State
from sparring.core.trajectories import Trajectories, replay
from sparring.core.trajectory_records import SCHEMA, TrajectoryRecords
from sparring.learners.muzero.migrations import replay_format_1
from sparring.learners.muzero.observed import last_view

_SEARCH_COLUMNS = pa.schema(
    {
        "start": pa.large_binary(),
        "searched": pa.list_(pa.int8()),
        "explored": pa.list_(pa.int8()),
        "policies": pa.list_(pa.float32()),
        "values": pa.list_(pa.float32()),
        "last_value": pa.float32(),
    }
)


class SearchTargets(NamedTuple):
    """For each decision. A move of the random opening was not `searched`, and has zeros."""

    searched: Array
    explored: Array  # the move was random, and not the search's
    policies: Array  # [decisions, actions]
    values: Array  # to the player to move, or [decisions, sides]


class SearchedGames(NamedTuple):
    """Decisions lie game after game, in the order of play."""

    lengths: Array  # [games]
    positions: Array
    moves: Array
    rewards: Array  # to the player who moved, or [decisions, sides]
    targets: SearchTargets
    # For each game.
    last_positions: Array
    last_values: Array
    terminated: Array


class SearchRecords(TrajectoryRecords):
    schema = pa.unify_schemas([SCHEMA, _SEARCH_COLUMNS])
    observed = False

    def __init__(self, game: Game, positions: Positions) -> None:
        super().__init__(game)
        self._positions = positions
        most = positions.reward_bound if positions.alternate else np.inf
        self._value_size = math.prod(positions.value_shape)
        self.checks = [
            *self.checks,
            Check("games begin at the start", "bad_start", 0, 0),
            Check("visit distributions sum to 1", "policy_sum_error", 0, 1e-3),
            Check("visit distributions are not negative", "least_share", 0, 1),
            Check("illegal moves get no visits", "illegal_share", 0, 0),
            Check("values are within the game's range", "largest_value", 0, most * 1.001),
            Check("a game that has ended has no value left", "value_after_end", 0, 0),
        ]

    def write_searched(
        self, state: State, log: Log, seeds: Array, last_values: Array, opponents: Array | int = 0
    ) -> pa.Table:
        """The games at the first tables. The log kept `masks`, and the search's targets."""
        count, order = len(seeds), log.by_seat()
        trajectories = Trajectories.of(log, state, count, observed=False)
        table = self.write(trajectories, seeds, state.results()[:count, 0], opponents=opponents)
        searched, explored, policies, values = (log.column(k)[order] for k in SearchTargets._fields)
        decisions = state.steps[:count]
        starts = np.zeros((count, 0), np.uint8)
        if isinstance(state, CopyableState):
            # Arrow would share the memory, and the next games are played in the same state.
            starts = state.positions[:count, 0].copy()
        steps = np.add.reduceat(searched, np.cumsum(decisions) - decisions, dtype=np.int32)
        columns = [
            bytes_column(starts, np.ones(count, np.int64)),
            list_column(searched.astype(np.int8), decisions),
            list_column(explored.astype(np.int8), decisions),
            list_column(policies.astype(np.float32).ravel(), decisions * self._spec.choices),
            list_column(values.astype(np.float32).ravel(), decisions * self._value_size),
            last_values.astype(np.float32),
        ]
        return pa.table([steps, *table.columns[1:], *columns], schema=self.schema)

    def read_games(self, table: pa.Table) -> Iterator[SearchedGames]:
        """Plays the games again, to find their positions."""
        self.read(table)
        for part, state in self.restarted(table):
            log = Log(self._seen)
            trajectories = self._read(part)
            if replay(state, trajectories, log).any():
                raise SparringError(
                    "The learner was given records that cannot be replayed. sparring check tests "
                    "whether a game follows from its seed."
                )
            order, rows = log.by_game(), np.arange(part.num_rows)
            decisions, lengths = log.column("decision")[order], state.steps[rows]
            lasts = np.cumsum(lengths) - 1
            last_movers = log.column("seat")[order[lasts]]
            rewards = trajectories.rewards[decisions]
            if self._positions.value_shape:
                rewards = self._side_rewards(
                    log.column("returns")[order], state.returns[rows], lasts
                )
            elif self._spec.seats == 2:
                rewards[:] = 0
                rewards[lasts] = np.sign(state.results()[rows, last_movers])
            last = View(state, rows, (last_movers + 1) % self._spec.seats)
            if not isinstance(state, CopyableState):
                last = last_view(last)
            yield SearchedGames(
                lengths,
                log.column("position")[order],
                trajectories.actions[decisions, 0],
                rewards,
                SearchTargets(*(column[decisions] for column in self._targets(part))),
                self._positions.frames(last, 0).positions[:, 0],
                part["last_value"].to_numpy().reshape(-1, *[1] * len(self._positions.value_shape)),
                has_ended(state, self._positions)[rows],
            )

    def _seen(self, view: View) -> Arrays:
        seen = {"position": self._positions.frames(view, 0).positions[:, 0]}
        if self._positions.value_shape:
            seen["returns"] = view.state.returns[view.rows]
        return seen

    def _side_rewards(self, before: Array, final: Array, lasts: Array) -> Array:
        """[decisions, sides], from the seats' returns before each decision and after each game."""
        payoffs = self._spec.payoffs(before, np.zeros(len(before), bool))
        after = np.roll(payoffs, -1, axis=0)
        after[lasts] = self._spec.payoffs(final, np.ones(len(final), bool))
        return np.asarray(after - payoffs)

    def restarted(self, table: pa.Table) -> Iterator[tuple[pa.Table, State]]:
        for part, state in super().restarted(table):
            if isinstance(state, CopyableState):
                state.place(np.arange(part.num_rows), self._starts(part))
            yield part, state

    def transcribe(self, table: pa.Table) -> list[str]:
        if not self.game.has_winners:
            return super().transcribe(table)
        lines = []
        for games in self.read_games(table):
            for moves in np.split(games.moves, np.cumsum(games.lengths)[:-1]):
                shown = moves[: self.game.actions_shown].tolist()
                lines.append(self.game.render(shown).partition("\n")[0])
        return lines

    def upgrade(self, table: pa.Table) -> pa.Table:
        if "moves" not in table.column_names:
            return table
        parts = [self.write_searched(*games) for games in replay_format_1(self.game, table)]
        return pa.concat_tables(parts).combine_chunks()

    def _audit_trajectories(self, table: pa.Table, trajectories: Trajectories) -> Arrays:
        bad_start = np.zeros(table.num_rows, bool)
        if isinstance(self.game, Copyable):
            bad_start = ~self.game.is_start(self._starts(table))
        if bad_start.any():
            return {"bad_start": bad_start}
        searched, _, policies, values = self._targets(table)
        by_seat = trajectories.lengths.reshape(table.num_rows, -1)
        firsts = np.cumsum(by_seat.sum(axis=1)) - by_seat.sum(axis=1)
        illegal = ~trajectories.legal[trajectories.decisions()]
        last_values = table["last_value"].to_numpy()
        sums = policies @ np.ones(policies.shape[1], np.float32)
        terminated = trajectories.terminated.reshape(by_seat.shape).all(axis=1)
        values = values.reshape(len(policies), -1)
        largest = np.maximum.reduceat(np.abs(values).ravel(), firsts * values.shape[1])
        cells = firsts * policies.shape[1]
        return super()._audit_trajectories(table, trajectories) | {
            "policy_sum_error": np.maximum.reduceat(np.abs(sums - searched), firsts),
            "least_share": np.minimum.reduceat(policies.ravel(), cells),
            "illegal_share": np.maximum.reduceat((policies * illegal).ravel(), cells),
            "largest_value": np.maximum(largest, np.abs(last_values)),
            "value_after_end": np.where(terminated, last_values, 0),
            "fingerprint": _fingerprints(
                trajectories.actions[:, 0], values[:, 0], by_seat.sum(axis=1)
            )
            + (0 if isinstance(self.game, Copyable) else table["seed"].to_numpy()),
        }

    def _sizes(self, decisions: Array) -> Arrays:
        start = self.game.blank.nbytes if isinstance(self.game, Copyable) else 0
        sizes = dict.fromkeys(("searched", "explored"), decisions)
        sizes["values"] = decisions * self._value_size
        sizes |= {"policies": decisions * self._spec.choices, "start": np.array(start)}
        return super()._sizes(decisions) | sizes

    def _steps(self, table: pa.Table, lengths: Array) -> Array:
        """The searched moves, which must be at least one, and else a count that none has."""
        decisions = lengths.sum(axis=1)
        searched = flat_column(table, "searched") != 0
        steps = np.add.reduceat(searched, np.cumsum(decisions) - decisions, dtype=np.int64)
        return np.where(steps > 0, steps, np.nan)

    def _starts(self, table: pa.Table) -> Array:
        blank = self._positions.blank
        return flat_bytes(table, "start").view(blank.dtype).reshape(-1, len(blank))

    def _targets(self, table: pa.Table) -> SearchTargets:
        searched, explored, policies, values = (
            flat_column(table, k) for k in SearchTargets._fields
        )
        return SearchTargets(
            searched != 0,
            explored != 0,
            policies.reshape(-1, self._spec.choices),
            values.reshape(-1, *self._positions.value_shape),
        )


def _fingerprints(moves: Array, values: Array, decisions: Array) -> Array:
    """Of the play and not the seed, which a board game does not use. Search values tell apart games
    that only happen to have the same moves."""
    places = ragged_indices(np.zeros_like(decisions), decisions)
    multipliers = np.random.default_rng(0).integers(1 << 62, size=decisions.max())
    hashed = (moves + 1) * multipliers[places] + values.view(np.int32)
    return np.add.reduceat(hashed, np.cumsum(decisions) - decisions)


def has_ended(state: State, positions: Positions) -> Array:
    """Whether each finished game [count] has no value left. One that is truncated before the limit
    that it states is taken to have ended. So is one with values by side, as it stands."""
    as_it_stands = bool(positions.value_shape) and state.spec.seats > 1
    return np.asarray(state.terminated[:, 0] | (state.steps < state.spec.longest) | as_it_stands)
