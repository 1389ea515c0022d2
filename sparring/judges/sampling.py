"""Cuts a judge's work into fixed chunks, so that a result does not depend on who does them."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from sparring.bundles.player import Player
from sparring.core.arrays import Array
from sparring.core.devices import steady_torch
from sparring.core.errors import Diverged, InputError, SparringError
from sparring.core.game import Game
from sparring.core.judge import Judge
from sparring.core.matches import contest, duel, estimators_of, games_per_duel
from sparring.core.policy import Policy
from sparring.core.seeds import derive_seed
from sparring.core.settings import suggest
from sparring.judges.balance import census
from sparring.recipes.recipe import Part, Recipe

# A probe's match is this part of a chunk.
_PART = 4
_SLOW_CHUNK = 4


class Chunk(NamedTuple):
    samples: int
    seed: int


class EvaluationJob(NamedTuple):
    """What is to be sampled: a judge on a player, or with no judge a duel against `opponent`.

    With `seats`, a duel gives whole games, as `contest` does. With `varied`, the player plays
    itself, and a sample is a game's record, as `census` gives it.
    """

    recipe: Recipe
    judge: Part | None
    player: Player
    opponent: Player | None = None
    seats: tuple[int, ...] = ()
    estimator: str = ""
    varied: int | None = None


class JobRunner(Protocol):
    """Does the chunks: in this process, or on Ray workers."""

    def prepare(self, job: EvaluationJob) -> None:
        """Builds the policies, so that what follows can be timed without that."""

    def sample(self, job: EvaluationJob, chunks: Sequence[Chunk], label: str) -> Array: ...


class Duel(Judge):
    """Head to head. With `sides`, a sample has the games on those alone."""

    def __init__(
        self, game: Game, opponent: Policy | None, sides: int = 0, estimator: str = ""
    ) -> None:
        super().__init__(game, None)
        self._opponent = opponent
        self._estimator = estimator
        self.games_per_sample = sides or games_per_duel(game)
        games_per_chunk = duels_per_chunk(game, estimator) * games_per_duel(game)
        self.chunk = games_per_chunk // self.games_per_sample

    def sample(self, policy: Policy, count: int, seed: int) -> Array:
        assert self._opponent is not None
        return duel(self.game, policy, self._opponent, count, seed, self._estimator)


def duels_per_chunk(game: Game, estimator: str) -> int:
    estimators = estimators_of(game)
    if estimator and estimator not in estimators:
        hint = suggest(estimator, estimators)
        raise InputError(f'{game.name} has no estimator "{estimator}". {hint}')
    return estimators.get(estimator, game.duels_per_chunk)


def plan_chunks(judge: Judge, games: int, seed: int, slow: bool = False) -> list[Chunk]:
    """With a `slow` player, chunks are small."""
    samples = 1 if judge.exact else math.ceil(games / judge.games_per_sample)
    starts = [*range(0, samples, min(judge.chunk, _SLOW_CHUNK) if slow else judge.chunk), samples]
    if judge.game.even_chunks:
        parts = min(samples, 2 * math.ceil(samples / judge.chunk / 2))
        starts = [part * samples // parts for part in range(parts + 1)]
    return [
        Chunk(end - at, at if judge.fixed_set else derive_seed(seed, at))
        for at, end in itertools.pairwise(starts)
    ]


class Sampler:
    """Does chunks in this process, keeping the last few policies that it built."""

    def __init__(self, device: str) -> None:
        self._device = device
        self._policies: dict[str, Policy] = {}

    def prepare(self, job: EvaluationJob) -> list[Policy]:
        return [self._policy(each) for each in (job.player, job.opponent) if each]

    def sample(self, job: EvaluationJob, chunk: Chunk) -> Array:
        policy, *opponent = self.prepare(job)
        if job.varied is not None:
            return census(job.recipe.make_game(), policy, job.varied, *chunk)
        if job.seats:
            return contest(job.recipe.make_game(), policy, opponent[0], job.seats, *chunk)
        if job.judge is not None:
            judge = job.recipe.make_judge(job.judge)
        else:
            judge = Duel(job.recipe.make_game(), opponent[0], estimator=job.estimator)
        samples = np.float64(judge.sample(policy, *chunk))
        finite = np.isfinite(samples).all()
        if np.shape(samples) != (chunk.samples, *judge.sample_shape) or not finite:
            name = type(judge).__name__
            raise (SparringError if finite else Diverged)(
                f"{name} did not give {chunk.samples} finite scores for {job.player.label}."
            )
        return np.asarray(samples)

    def _policy(self, player: Player) -> Policy:
        if player.key in self._policies:
            # Moved to the end, as the last to be dropped.
            self._policies[player.key] = self._policies.pop(player.key)
        else:
            self._policies = dict(list(self._policies.items())[-1:])
            self._policies[player.key] = player.policy(self._device)
            steady_torch()
        return self._policies[player.key]


def probe(runner: JobRunner, player: Player, seed: int) -> None:
    """Raises `Diverged` if they cannot. The games are against the game's plainest baseline, which
    strays into more positions than good play does."""
    recipe, game = player.recipe, player.recipe.make_game()
    opponent = Player(game.reference_baseline, recipe, baseline=game.reference_baseline)
    chunk = Chunk(max(1, game.duels_per_chunk // _PART), seed)
    runner.sample(EvaluationJob(recipe, None, player, opponent), [chunk], f"trying {player.label}")
