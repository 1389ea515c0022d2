"""Self-play: whole games in step, each move by one search over all of them."""

import functools
import math

import numpy as np
import pyarrow as pa
import torch

from sparring.core.arrays import Array, sample_rows
from sparring.core.copyable import Copyable, Positions
from sparring.core.errors import InputError
from sparring.core.learner import Actor, Opponent, Weights
from sparring.core.play import Log, Seating, play
from sparring.core.policy import Decision, Policy, View
from sparring.core.records import Batch, count_steps, flat_column
from sparring.core.state import State, new_seeds
from sparring.core.trajectories import masks
from sparring.core.trajectory_records import TEACHER
from sparring.games.opponents import find_opponent
from sparring.learners.lineups import TEACHER_NOISE, draw_lineup
from sparring.learners.muzero.inference import has_bfloat16
from sparring.learners.muzero.nets import make_net
from sparring.learners.muzero.planner import NetPlanner
from sparring.learners.muzero.records import SearchRecords, has_ended
from sparring.learners.muzero.settings import MuZeroSettings, Temperature
from sparring.learning.tensors import load_module
from sparring.search.mcts import SearchResult, SearchSettings
from sparring.search.policy import RootNoise, SearchPolicy

# With less than this share of the steps asked for, more games are begun.
_ENOUGH = 0.6


def temperatures(schedule: Temperature, tick: int, moves_made: Array) -> Array:
    now = schedule.at(tick)
    return np.where(moves_made < (schedule.moves or math.inf), now, 0.0)


class ExploringSearch(Policy):
    """Searches with noise at the root, and gives the search's targets with each move.

    A game's first `openings` [games] moves are random, though searched. With a `rival`, that one
    moves, and the targets are still the search's. A `teacher` moves, and its move is the target.
    """

    def __init__(
        self,
        planner: NetPlanner,
        settings: MuZeroSettings,
        tick: int,
        rng: np.random.Generator,
        openings: Array | None = None,
        rival: Policy | None = None,
        teacher: Policy | None = None,
    ) -> None:
        self._planner = planner
        self._settings = settings
        self._tick = tick
        self._rng = rng
        self._openings = openings
        self._rival = rival
        self._teacher = teacher

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        count, rng = len(view.rows), self._rng
        result = self._imitate(view, noise) if self._teacher else self._search(view, noise)
        moves, share = result.moves, self._settings.explore.random_moves
        explored = rng.random(count) < (TEACHER_NOISE if self._teacher else share)
        if self._openings is not None:
            explored |= view.state.steps[view.rows] < self._openings[view.rows]
        if self._rival:
            moves, explored[:] = self._rival.act(view, memory, noise).actions[:, 0], True
        elif explored.any():
            at_random = sample_rows(view.legal.astype(np.float32), noise[:, 0])
            moves = np.where(explored, at_random, moves)
        targets = {
            "searched": np.ones(count, bool),
            "explored": explored,
            "policies": result.policies,
            "values": result.values,
        }
        return Decision(moves[:, None], np.zeros(count, np.float32), memory, targets)

    def _search(self, view: View, noise: Array) -> SearchResult:
        settings, planner, explore = self._settings, self._planner, self._settings.explore
        temperature = temperatures(settings.temperature, self._tick, view.state.steps[view.rows])
        frames = planner.net.positions.roots(view, planner.history)
        root_noise = RootNoise(self._rng, explore.dirichlet, explore.noise, temperature)
        seed = int(self._rng.integers(2**31)) if frames.tables else 0
        result = planner.plan(frames, settings.search, root_noise, seed)
        if settings.search.root == "gumbel":
            return result
        shares = result.visits / result.visits.max(axis=1, keepdims=True)
        tempered = shares ** (1 / np.maximum(temperature, 1e-3)[:, None]).astype(np.float32)
        drawn = sample_rows(tempered, noise[:, 0])
        return result._replace(moves=np.where(temperature > 0, drawn, result.moves))

    def _imitate(self, view: View, noise: Array) -> SearchResult:
        assert self._teacher is not None
        frames = self._planner.net.positions.roots(view, self._planner.history)
        result = self._planner.plan(frames, SearchSettings(simulations=0))
        moves = self._teacher.act(view, np.zeros((len(noise), 0)), noise).actions[:, 0]
        chosen = np.arange(view.legal.shape[1]) == moves[:, None]
        return result._replace(moves=moves, policies=chosen.astype(np.float32))


class MuZeroActor(Actor):
    def __init__(
        self, records: SearchRecords, positions: Positions, settings: MuZeroSettings, device: str
    ) -> None:
        self._game = records.game
        self._records = records
        self._positions = positions
        self._settings = settings
        bfloat16 = settings.bfloat16_self_play and has_bfloat16(torch.device(device))
        # The first is the learner's, and the others are made when the league needs them.
        self._planners = functools.cache(
            lambda place: NetPlanner(make_net(positions, settings, 0, device), settings, bfloat16)
        )
        self._planner = self._planners(0)
        self._find_bot = functools.cache(functools.partial(find_opponent, self._game))
        self._state = self._game.new_state(1)

    def collect(self, weights: Weights, steps: int, seed: int) -> Batch:
        arrays = dict(weights.arrays)
        length = float(arrays.pop("steps_per_game", [self._positions.typical_steps])[0])
        load_module(self._planner.net, arrays)
        self._planner.start_cache()
        rng = np.random.default_rng(seed)
        waves, games, played = list[pa.Table](), 0, 0
        while not waves or played < _ENOUGH * steps:
            waves.append(self._play(math.ceil(max(steps - played, 1) / length), weights, rng))
            games += waves[-1].num_rows
            played += count_steps(waves[-1])
            length = played / games
        return Batch(pa.concat_tables(waves).combine_chunks(), weights.tick)

    def _play(self, count: int, weights: Weights, rng: np.random.Generator) -> pa.Table:
        if self._state.count < count:
            self._state.close()
            self._state = self._game.new_state(count)
        state, seeds, log = self._state, new_seeds(rng, count), Log(masks)
        # Only a game that is known to go on after them can have its opening moves unsearched.
        skipped = searched = None
        if isinstance(self._game, Copyable):
            skipped = rng.integers(self._settings.explore.opening + 1, size=count)
            skipped = np.minimum(skipped, state.spec.longest - 1)
        elif self._positions.value_shape:
            searched = rng.integers(self._settings.explore.opening + 1, size=count)
        new_policy = functools.partial(
            ExploringSearch, self._planner, self._settings, weights.tick, rng, searched
        )
        lineup = draw_lineup(() if weights.teacher else weights.opponents, state.spec, count, rng)
        policies = [
            new_policy(teacher=self._find_bot(weights.teacher) if weights.teacher else None)
        ]
        policies += [new_policy(rival=self._rival(*each)) for each in enumerate(lineup.rivals, 1)]
        state.reset(np.arange(count), seeds)
        play(state, Seating(policies, lineup.players, np.arange(count), skipped), rng, log)
        last_values = self._last_values(state, self._checked_last_movers(log))
        opponents = TEACHER if weights.teacher else lineup.versions
        table = self._records.write_searched(state, log, seeds, last_values, opponents)
        if self._positions.value_shape:
            return table
        largest = np.abs(flat_column(table, "rewards")).max()
        if state.spec.seats == 1 and largest > self._positions.reward_bound * 1.0001:
            raise InputError(
                f"A step earned {largest:g}. Set game.largest_reward to at least that."
            )
        return table

    def _rival(self, place: int, opponent: Opponent) -> Policy:
        if opponent.bot:
            return self._find_bot(opponent.bot)
        load_module(self._planners(place).net, opponent.exported)
        return SearchPolicy(self._positions, self._planners(place), self._settings.search)

    def _checked_last_movers(self, log: Log) -> Array:
        """The seat [games] that moved last. Values change sign at each move, so turns must be
        strict."""
        order = log.by_game()
        games, seats = log.column("row")[order], log.column("seat")[order]
        same_game = games[1:] == games[:-1]
        if self._positions.alternate and (same_game & (seats[1:] == seats[:-1])).any():
            raise InputError(
                f"A player of {self._game.name} moved twice in a row, and MuZero needs strict "
                'turns. Use ppo, or AlphaZero: learner.model = "rules".'
            )
        return seats[np.append(~same_game, True)]

    def _last_values(self, state: State, last_movers: Array) -> Array:
        """A game that was truncated would have gone on, so its last position has a value."""
        values = np.zeros(len(last_movers), np.float32)
        if len(rows := np.flatnonzero(~has_ended(state, self._positions)[: len(values)])):
            view = View(state, rows, (last_movers[rows] + 1) % state.spec.seats)
            frames = self._positions.roots(view, self._planner.history)
            values[rows] = self._planner.plan(frames, self._settings.search).values.ravel()
        return values
