"""What an agent's self-play says of a game: seats' results, draws, length and unused moves."""

import math
from typing import Any

import numpy as np

from sparring.core.arrays import Array, distinct_rows, sample_rows
from sparring.core.game import Game
from sparring.core.matches import Wave, first_actions, play_lineups
from sparring.core.play import Log
from sparring.core.policy import Decision, Policy, View, random_actions
from sparring.core.trajectories import masks
from sparring.judges.scores import standard_error, t_quantile

# Where self-play would repeat one game, an agent also plays the moves that it likes at least this
# much beside its best. A blunder is seldom among them.
_LIKED = 0.2
# A bot has no such ranking. It strays in so many first moves, or in half of a short game.
STRAY_MOVES = 6
_PROBE_GAMES = 8
# By which games are told apart.
MOVES_KEPT = 128
_STRAY_SHARE = 0.3

Interval = dict[str, float]


class _Varied(Policy):
    """With no `moves` to stray in, it plays as the policy does."""

    def __init__(self, policy: Policy, moves: int) -> None:
        self._policy = policy
        self._moves = moves
        self.memory_size = policy.memory_size

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        spec, policy = view.state.spec, self._policy
        early = view.state.steps[view.rows] < self._moves
        ranks = self._moves and len(spec.heads) == 1 and not self.memory_size
        if ranks and (weights := policy.preferences(view)) is not None:
            liked = weights * (weights >= _LIKED * weights.max(axis=1, keepdims=True))
            actions = sample_rows(liked, noise[:, 0])[:, None]
            return Decision(actions, np.zeros(len(noise)), memory, {"chosen": np.ones_like(early)})
        decision = policy.act(view, memory, noise)
        strays = early & (noise[:, 0] < _STRAY_SHARE) if spec.heads else np.zeros_like(early)
        at_random = random_actions(spec, view.legal, noise / _STRAY_SHARE % 1)
        actions = np.where(strays[:, None], at_random, decision.actions)
        return decision._replace(actions=actions, extras={"chosen": ~strays})


def census(game: Game, policy: Policy, varied: int, count: int, seed: int) -> Array:
    """A record [count] of each game of self-play, which is varied unless `varied` is 0."""
    spec, size = game.spec, -(-game.spec.choices // 8)
    fields = [
        ("results", "f8", (spec.seats,)),
        ("wins", "?", (spec.seats,)),
        ("draw", "?"),
        ("cut", "?"),
        ("length", "i8"),
    ]
    fields += [
        ("moves", "i2", (MOVES_KEPT * spec.width,)),
        ("offered", "u1", (size,)),
        ("chosen", "u1", (size,)),
    ]
    lineup, parts = np.zeros((1, spec.sides), np.int64), []
    for wave in play_lineups(game, [_Varied(policy, varied)], lineup, count, seed, masks):
        state, rows, part = wave.state, slice(wave.games), np.zeros(wave.games, fields)
        by_seat = state.results()[:, spec.team_of] if spec.has_rivals else state.returns
        part["results"] = by_seat[rows] * game.per_reward
        if spec.has_rivals:
            standings = state.standings()[rows]
            part["wins"], part["draw"] = (
                standings[:, spec.team_of] > 0,
                (standings == 0).any(axis=1),
            )
        part["cut"], part["length"] = state.at_limit()[rows], state.steps[rows]
        assert wave.log is not None
        _count_moves(wave, wave.log, part)
        parts.append(part)
    return np.concatenate(parts)


def _count_moves(wave: Wave, log: Log, part: Array) -> None:
    spec, games, actions = wave.state.spec, log.column("row"), log.column("action")
    offered, chosen = np.zeros((2, wave.games, spec.choices), bool)
    if spec.heads:
        np.logical_or.at(offered, games, log.column("legal"))
        own = log.column("chosen")
        chosen[games[own, None], actions[own] + spec.edges[:-1]] = True
    part["offered"], part["chosen"] = np.packbits(offered, axis=1), np.packbits(chosen, axis=1)
    part["moves"] = first_actions(wave, MOVES_KEPT).reshape(wave.games, -1)


def repeats_itself(game: Game, policy: Policy, seed: int) -> Array | None:
    """The record of the one game that the policy plays against itself, if there is just one."""
    if not policy.greedy:
        return None
    played = census(game, policy, 0, _PROBE_GAMES, seed)
    return played[:1] if len(distinct_rows(played[:, None])[0]) == 1 else None


def summary(game: Game, played: Array) -> dict[str, Any]:
    offered, chosen = (
        np.unpackbits(played[name], axis=1, count=game.spec.choices).sum(axis=0, dtype=np.int64)
        for name in ("offered", "chosen")
    )
    return {
        "games": len(played),
        "distinct_games": len(distinct_rows(played["moves"])[0]),
        "cut_off": int(played["cut"].sum()),
        "unit": game.unit,
        "seats": [_mean(results, game.stake) for results in played["results"].T],
        "wins": list(map(_share, played["wins"].T)) if game.spec.has_rivals else [],
        "draws": _share(played["draw"]),
        "length": _mean(played["length"]),
        "unused": np.flatnonzero(chosen == 0).tolist(),
        "never_legal": np.flatnonzero(offered == 0).tolist(),
        "use": (chosen / len(played)).tolist(),
    }


def changes(first: Array, second: Array) -> dict[str, Any]:
    """The second's figures less the first's. Seats are compared where there are equally many."""
    same_seats = first["results"].shape[1] == second["results"].shape[1]

    def by_seat(name: str) -> list[Interval]:
        return list(map(_difference, first[name].T, second[name].T)) if same_seats else []

    return {
        "seats": by_seat("results"),
        "wins": by_seat("wins") if first["wins"].any() or second["wins"].any() else [],
        "draws": _difference(first["draw"], second["draw"]),
        "length": _difference(first["length"], second["length"]),
    }


def _mean(samples: Array, stake: float | None = None) -> Interval:
    mean, bound = float(samples.mean()), math.inf if stake is None else stake
    margin = t_quantile(len(samples) - 1, 0.025) * standard_error(samples)
    return {"mean": mean, "low": max(mean - margin, -bound), "high": min(mean + margin, bound)}


def _share(flags: Array) -> Interval:
    """Clopper and Pearson's interval, which has a width also where nothing was seen."""
    from scipy.stats import binomtest

    low, high = binomtest(int(flags.sum()), len(flags)).proportion_ci()
    return {"mean": float(flags.mean()), "low": float(low), "high": float(high)}


def _difference(first: Array, second: Array) -> Interval:
    mean = float(second.mean() - first.mean())
    if first.dtype == bool:
        # Newcombe's way to join the two shares' own intervals.
        a, b = _share(first), _share(second)
        below = math.hypot(b["mean"] - b["low"], a["high"] - a["mean"])
        above = math.hypot(b["high"] - b["mean"], a["mean"] - a["low"])
        return {"mean": mean, "low": mean - below, "high": mean + above}
    error = math.hypot(standard_error(first), standard_error(second))
    margin = t_quantile(min(len(first), len(second)) - 1, 0.025) * error
    return {"mean": mean, "low": mean - margin, "high": mean + margin}
