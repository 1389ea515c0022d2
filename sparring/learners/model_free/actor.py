"""Self-play: whole games, some of them against older versions."""

import functools
import math
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from sparring.core.arrays import Array
from sparring.core.learner import Actor, Weights
from sparring.core.play import Log, Seating, play
from sparring.core.policy import Decision, Policy, View, random_actions
from sparring.core.records import Batch, count_steps
from sparring.core.state import new_seeds
from sparring.core.trajectories import Trajectories, observations
from sparring.core.trajectory_records import FORCED, TEACHER, TrajectoryRecords
from sparring.learners.lineups import RIVALS_AT_ONCE, TEACHER_NOISE, draw_lineup
from sparring.learners.model_free.policy import NetPolicy
from sparring.learning.tensors import unnest

# With less than this share of the steps asked for, more games are begun.
_ENOUGH = 0.75


class _Demonstrator(Policy):
    """A teacher, with some random moves. Those alone have a log-probability below 0."""

    def __init__(self, teacher: Policy, rng: np.random.Generator) -> None:
        self._teacher = teacher
        self._rng = rng
        self.memory_size = teacher.memory_size

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        taught, spec = self._teacher.act(view, memory, noise), view.state.spec
        strays = self._rng.random(len(noise)) < TEACHER_NOISE
        at_random = random_actions(spec, view.legal, spec.noise(self._rng, len(noise)))
        actions = np.where(strays[:, None], at_random, taught.actions)
        return Decision(actions, strays * np.float32(math.log(TEACHER_NOISE)), taught.memory)


class _ExploringStarts(Policy):
    """A policy whose moves are random for the first `steps` [games, seats]. It still sees them."""

    def __init__(self, policy: Policy, steps: Array) -> None:
        self._policy = policy
        self._steps = steps
        self.memory_size = policy.memory_size

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        decision = self._policy.act(view, memory, noise)
        forced = view.state.steps[view.rows] < self._steps[view.rows, view.seats]
        if forced.any():
            spec = view.state.spec
            decision.actions[forced] = random_actions(spec, view.legal[forced], noise[forced])
            decision.log_probabilities[forced] = FORCED
        return decision


class SelfPlayActor(Actor):
    def __init__(
        self,
        records: TrajectoryRecords,
        make_policy: Callable[[], NetPolicy],
        find_bot: Callable[[str], Policy],
        exploring_starts: int = 0,
    ) -> None:
        self._records = records
        self._exploring_starts = exploring_starts
        self._state = records.game.new_state(records.game.most_tables)
        self._policies = [make_policy() for _ in range(1 + RIVALS_AT_ONCE)]
        self._find_bot = functools.cache(find_bot)

    def collect(self, weights: Weights, steps: int, seed: int) -> Batch:
        self._policies[0].load(unnest("net", weights.arrays), weights.tick)
        rng = np.random.default_rng(seed)
        length = float(weights.arrays["steps_per_game"][0])
        waves, games, played = list[pa.Table](), 0, 0
        while not waves or played < _ENOUGH * steps:
            count = math.ceil((steps - played) / length) if length else 1
            waves.append(self._play(min(max(count, 1), self._state.count), weights, rng))
            games += waves[-1].num_rows
            played += count_steps(waves[-1])
            length = max(played / games, 1)
        return Batch(pa.concat_tables(waves).combine_chunks(), weights.tick)

    def _play(self, count: int, weights: Weights, rng: np.random.Generator) -> pa.Table:
        state, spec = self._state, self._state.spec
        lineup = draw_lineup(() if weights.teacher else weights.opponents, spec, count, rng)
        policies: list[Policy] = [self._policies[0]]
        if most := self._exploring_starts:
            # Half of the teams have none, so that a late starter often meets one who is not.
            steps = rng.integers(1 - most, most + 1, size=(count, spec.sides))
            policies[0] = _ExploringStarts(policies[0], steps[:, spec.team_of])
        for rival, net in zip(lineup.rivals, self._policies[1:], strict=False):
            if not rival.bot:
                net.load(rival.exported, weights.tick)
            policies.append(self._find_bot(rival.bot) if rival.bot else net)
        if weights.teacher:
            policies = [_Demonstrator(self._find_bot(weights.teacher), rng)]
            lineup.versions[:] = TEACHER
        rows, seeds, log = np.arange(count), new_seeds(rng, count), Log(observations)
        state.reset(rows, seeds)
        play(state, Seating(policies, lineup.players, rows), rng, log)
        trajectories = Trajectories.of(log, state, count)
        outcomes = state.results()[:count, 0]
        return self._records.write(trajectories, seeds, outcomes, lineup.sides, lineup.versions)
