"""Matches between policies. Games that are compared share their seed and their random numbers."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sparring.core.arrays import Array, Arrays, ragged_indices
from sparring.core.game import Game
from sparring.core.play import Log, Seating, play
from sparring.core.policy import Policy, View
from sparring.core.state import State, new_seeds


class ScoresDuels(Game):
    """It has a quicker or more exact way to score a duel than by its games' plain results."""

    # By name, the most exact first, each with its duels in a chunk. All have the same mean.
    estimators: ClassVar[dict[str, int]] = {}

    @abstractmethod
    def score_duels(self, first: Any, second: Any, count: int, seed: int, estimator: str) -> Array:
        """As `duel`."""


class Wave(NamedTuple):
    """Finished games, in the first tables of a state that the next wave uses again."""

    state: State
    games: int
    log: Log | None

    def results(self) -> Array:
        return self.state.results()[: self.games]


def estimators_of(game: Game) -> dict[str, int]:
    return game.estimators if isinstance(game, ScoresDuels) else {}


def games_per_duel(game: Game) -> int:
    return max(2, game.spec.sides)


def returns(game: Game, policy: Policy, count: int, seed: int) -> Array:
    """The return [count] of episodes in which the policy has every seat, as a mean over them."""
    lineups = np.zeros((1, game.spec.sides), np.int64)
    waves = play_lineups(game, [policy], lineups, count, seed)
    return np.concatenate([wave.results()[:, 0] for wave in waves])


def duel(
    game: Game, first: Policy, second: Policy, count: int, seed: int, estimator: str = ""
) -> Array:
    """The mean result [count] of `first` as it takes each side in turn, with `second` in all the
    others. Where there are no rivals, it is how much more `first` earns."""
    sides = game.spec.sides
    if isinstance(game, ScoresDuels):
        return game.score_duels(first, second, count, seed, estimator)
    if sides == 1:
        return returns(game, first, count, seed) - returns(game, second, count, seed)
    if not game.spec.has_rivals:
        return _gain_in_return(game, first, second, count, seed)
    waves = play_lineups(game, [first, second], rotations(sides), count, seed)
    results = np.concatenate([wave.results() for wave in waves]).reshape(count, sides, sides)
    return np.asarray(results.diagonal(axis1=1, axis2=2).mean(axis=1))


def contest(
    game: Game, first: Policy, second: Policy, sides: tuple[int, ...], count: int, seed: int
) -> Array:
    """Whole games [count, sides], with `first` on each of those sides. Their fields are its
    `result` and `standing`, whether the game was `cut` off at its limit, and its first `moves`,
    padded with -1."""
    shown = game.actions_shown * game.spec.width
    fields = [("result", "f8"), ("standing", "i1"), ("cut", "?"), ("moves", "i4", shown)]
    lineups = rotations(game.spec.sides)[list(sides)]
    parts = []
    for wave in play_lineups(game, [first, second], lineups, count, seed, lambda view: {}):
        part = np.empty(wave.games, fields)
        own = np.arange(wave.games), np.resize(sides, wave.games)
        part["result"] = wave.results()[own]
        part["standing"] = wave.state.standings()[own]
        part["cut"] = wave.state.at_limit()[: wave.games]
        part["moves"] = first_actions(wave, game.actions_shown).reshape(wave.games, -1)
        parts.append(part)
    return np.concatenate(parts).reshape(count, len(sides))


def rotations(sides: int) -> Array:
    """Lineups [sides, sides] in which policy 0 takes each side in turn, and 1 all the others."""
    return 1 - np.eye(sides, dtype=np.int64)


def play_lineups(
    game: Game,
    policies: Sequence[Policy],
    lineups: Array,
    count: int,
    seed: int,
    keep: Callable[[View], Arrays] | None = None,
) -> Iterator[Wave]:
    """Plays `count` times each of `lineups` [n, sides], which say who plays for each team. The n
    games lie side by side. With `keep`, each wave has a `Log` that keeps that."""
    rng = np.random.default_rng(seed)
    at_once = max(1, game.most_tables // len(lineups))
    needs_openings = game.spec.has_rivals and all(policy.repeats_itself for policy in policies)
    with game.new_state(min(count, at_once) * len(lineups)) as state:
        for start in range(0, count, at_once):
            size = min(at_once, count - start)
            group = np.arange(size).repeat(len(lineups))
            players = np.tile(lineups[:, game.spec.teams], (size, 1))
            openings = None
            if needs_openings:
                openings = rng.integers(*game.opening, size=size, endpoint=True)[group]
            state.reset(np.arange(len(group)), new_seeds(rng, size)[group])
            log = Log(keep) if keep else None
            # Its own generator, so that a wave's noise does not hang on how long the last one took.
            play(state, Seating(policies, players, group, openings), rng.spawn(1)[0], log)
            yield Wave(state, len(group), log)


def _gain_in_return(game: Game, first: Policy, second: Policy, count: int, seed: int) -> Array:
    """What `first` earns less what `second` does, where each meets both, in every team.

    A lead alone would favour spite, and be 0 among allies. Self-play alone would overlook that a
    version can be exploited.
    """
    sides = game.spec.sides
    own, others, team = np.indices((2, 2, sides)).reshape(3, -1)
    wanted = np.where(team[:, None] == np.arange(sides), own[:, None], others[:, None])
    lineups, lineup_of = np.unique(wanted, axis=0, return_inverse=True)
    waves = play_lineups(game, [first, second], lineups, count, seed)
    earned = np.concatenate([wave.state.team_returns()[: wave.games] for wave in waves])
    earned = earned.reshape(count, *lineups.shape)[:, lineup_of.ravel(), team]
    # Each is taken from the return in the same team and against the same opponents.
    return np.asarray((earned[:, own == 0] - earned[:, own == 1]).mean(axis=1))


def first_actions(wave: Wave, most: int) -> Array:
    """[games, most, width], padded with -1. Continuous ones are in thousandths of their range."""
    assert wave.log is not None
    spec = wave.state.spec
    order = wave.log.by_game()
    games = wave.log.column("row")[order]
    actions = wave.log.column("action")[order]
    if not spec.heads:
        actions = np.round((actions.clip(-1, 1) + 1) * 500)
    counts = np.bincount(games)
    turns = ragged_indices(np.zeros_like(counts), counts)
    kept = turns < most
    found = np.full((wave.games, most, spec.width), -1)
    found[games[kept], turns[kept]] = actions[kept]
    return found
