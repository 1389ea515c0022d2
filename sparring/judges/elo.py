"""Elo ratings from games against opponents whose own are known."""

import math

import numpy as np

from sparring.core.arrays import Array

# On Elo's scale, 400 points are odds of ten to one.
POINTS = 400 / math.log(10)
_Z = 1.959964


def expected_score(lead: Array) -> Array:
    return np.asarray((1 + np.tanh(lead / POINTS / 2)) / 2)


def rating_of(points: float, games: Array, ratings: Array, z: float = 0) -> float:
    """The rating at which `games` against each of `ratings` are expected to give `points`, and `z`
    standard deviations more."""
    low, high = ratings.min() - 4000, ratings.max() + 4000
    while high - low > 1e-3:
        middle = (low + high) / 2
        scores = expected_score(middle - ratings)
        wanted = points + z * math.sqrt(games @ (scores * (1 - scores)))
        low, high = (middle, high) if games @ scores < wanted else (low, middle)
    return float(low + high) / 2


def rating_interval(points: float, games: Array, ratings: Array) -> tuple[float, float, float]:
    """The likeliest rating and its 95% score interval. It takes every game to be won or lost, so
    draws make it wider than it need be.

    One draw is added against the opponent who was met most, or winning all would give no rating.
    """
    games = games + (np.arange(len(games)) == games.argmax())
    value, low, high = (rating_of(points + 0.5, games, ratings, z) for z in (0, -_Z, _Z))
    return value, low, high


def lead_of(results: Array, games_each: int) -> tuple[float, float, float]:
    """Over one opponent, from mean results between -1 and 1."""
    games = len(results) * games_each
    return rating_interval(games * (1 + results.mean()) / 2, np.array([games]), np.zeros(1))
