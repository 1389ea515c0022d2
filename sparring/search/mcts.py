"""One search over many games, with one call of the model for each simulation."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache
from typing import Literal, NamedTuple, Protocol

import numpy as np

from sparring.core.arrays import Array, masked_softmax
from sparring.core.settings import setting
from sparring.search import trees

_NO_SCORES = np.zeros((0, 0), np.float32)
MAX_SIMULATIONS = 10_000


@dataclass(frozen=True)
class SearchSettings:
    simulations: int = setting(32, "For each move; 0 is the net alone", low=0, high=MAX_SIMULATIONS)
    root: Literal["gumbel", "puct"] = setting("gumbel", "gumbel or puct. Below the root is pUCT")
    exploration: float = setting(1.25, "The weight of the prior in pUCT", low=0, high=100)
    policy_temperature: float = setting(
        1.0, "The net's logits are divided by this", low=1, high=100
    )
    considered: int = setting(16, "Moves that a Gumbel root starts with", low=1, high=1024)
    value_scale: float = setting(0.1, "The weight of values in a Gumbel root", low=0, high=100)
    span: float = setting(1.0, "Values are divided by this", low=1e-6, high=1e9)
    rescale: bool = setting(False, "Or by the range of values in the tree, if that is larger")
    outcomes: int = setting(6, "Samples of each move that meets chance", low=1, high=1024)
    endgame: int = setting(0, "Othello or Connect Four is solved from so many empty cells", low=0)


class Prediction(NamedTuple):
    """For one new node in each tree. All are contiguous, and numbers are float32."""

    logits: Array  # [trees, actions]; minus infinity where a move is known to be illegal
    values: Array  # [trees], to the player to move there; or [trees, sides]
    rewards: Array  # [trees], to the player who moved there; or [trees, sides]
    goes_on: Array  # the chance that the game has not ended
    # With a value for each side: the one [trees] that moves there, or -k for k chance outcomes.
    movers: Array | None = None


class Model(Protocol):
    # Negative where players alternate.
    discount: float

    def expand(self, parents: Array, actions: Array, node: int) -> Prediction:
        """Makes `node` of each tree, by an action [trees] from an earlier node [trees]."""


class Roots(NamedTuple):
    """What the simulations leave at the roots. The first three are [trees, actions]."""

    priors: Array
    visits: Array
    q: Array
    bounds: Array  # [trees, 2]: the least and the greatest value in the tree
    # With a value for each side: the sums [trees, actions, sides] of what was backed up.
    totals: Array | None = None


class Simulator(ABC):
    """A model that grows its trees itself."""

    @abstractmethod
    def simulate(
        self, logits: Array, values: Array, settings: SearchSettings, scores: Array, due: Array
    ) -> Roots:
        """`scores` and `due` [simulations, trees] are as `trees.descend` takes them."""


class SearchResult(NamedTuple):
    moves: Array  # [trees]
    policies: Array  # [trees, actions]: the prior as improved by the search
    values: Array  # shaped as those of the roots
    visits: Array  # [trees, actions]


def search(
    model: Model | Simulator,
    logits: Array,
    values: Array,
    settings: SearchSettings,
    gumbel: Array | float = 0,
    movers: Array | None = None,
) -> SearchResult:
    """From roots with `logits` [trees, actions], minus infinity on illegal moves, and `values`.

    It draws nothing itself: `gumbel` is the noise of a Gumbel root, and noise for a pUCT root
    is mixed into its logits. `movers` come with values for each side, as in a `Prediction`.
    """
    count, simulations = len(logits), settings.simulations
    if simulations:
        logits = logits / settings.policy_temperature
    by_side = values.reshape(count, -1)
    first = np.zeros(count, np.int64) if movers is None else movers
    legal, halving = logits > -np.inf, settings.root == "gumbel"
    scores = (logits + gumbel).astype(np.float32) if halving else _NO_SCORES
    considered = np.minimum(legal.sum(axis=1), settings.considered if halving else 1)
    due = _halving_schedules(int(considered.max()), simulations).take(considered, axis=1)
    if isinstance(model, Simulator):
        roots = model.simulate(logits, values, settings, scores, due)
    else:
        roots = _simulate(model, logits, by_side, settings, scores, due, movers)

    priors, visits, q, bounds, totals = roots
    if not simulations:
        return SearchResult(logits.argmax(axis=1), np.maximum(priors, 0), values, visits.copy())
    favourites = visits == visits.max(axis=1, keepdims=True)
    if halving:
        span = np.maximum((bounds[:, 1:] - bounds[:, :1]) * settings.rescale, settings.span)
        q = _completed(priors, visits, q, by_side[np.arange(count), first])
        most = trees.VISIT_OFFSET + visits.max(axis=1, keepdims=True)
        weight = most * settings.value_scale / span
        bonus = (weight * (q - q.max(axis=1, keepdims=True))).astype(np.float32)
        policies = masked_softmax(logits + bonus, legal)
        moves = np.where(favourites, scores + bonus, -np.inf).argmax(axis=1)
    else:
        policies = visits / np.float32(simulations)
        moves = np.where(favourites, q, -np.inf).argmax(axis=1)
    if totals is None:
        return SearchResult(moves, policies, (policies * q).sum(axis=1), visits.copy())
    tried = visits[:, :, None]
    means = np.where(tried > 0, totals / np.maximum(tried, 1), by_side[:, None])
    return SearchResult(moves, policies, (policies[:, :, None] * means).sum(axis=1), visits.copy())


def solved(outcomes: Array, logits: Array, settings: SearchSettings) -> SearchResult:
    """In place of a search, where each move's outcome [trees, actions] is known. The prior chooses
    among the best, which in a lost position leaves the opponent room to err."""
    values = np.nanmax(outcomes, axis=1)
    policies = masked_softmax(logits / settings.policy_temperature, outcomes == values[:, None])
    return SearchResult(policies.argmax(axis=1), policies, values, policies * settings.simulations)


def _simulate(
    model: Model,
    logits: Array,
    values: Array,
    settings: SearchSettings,
    scores: Array,
    due: Array,
    movers: Array | None,
) -> Roots:
    (count, actions), simulations, sides = logits.shape, settings.simulations, values.shape[1]
    width = actions if movers is None else max(actions, settings.outcomes)
    edges = np.empty((count, simulations + 1, 4, width), np.float32)
    nodes = np.empty((count, simulations + 1, trees.REWARDS + sides), np.float32)
    bounds, leaves = np.empty((count, 2), np.float32), np.empty((2, count), np.int64)
    totals = np.zeros((count, actions, sides), np.float32)
    first = np.zeros(count, np.int64) if movers is None else movers
    trees.plant(edges, nodes, logits, values, first, bounds)
    choice = settings.span, settings.rescale, settings.exploration, scores
    for done in range(simulations):
        trees.descend(edges, nodes, bounds, *choice, due[done], settings.value_scale, leaves)
        new = model.expand(leaves[0], leaves[1], done + 1)
        below = new.logits / settings.policy_temperature
        if new.movers is None:
            leaf = below, new.values[:, None], new.rewards[:, None], new.goes_on, first
        else:
            leaf = below, new.values, new.rewards, new.goes_on, new.movers
        trees.grow(edges, nodes, bounds, totals, leaves, done + 1, *leaf, model.discount)
    priors, visits, q = (edges[:, 0, at, :actions] for at in (trees.PRIOR, trees.VISITS, trees.Q))
    return Roots(priors, visits, q, bounds, None if movers is None else totals)


def _completed(priors: Array, visits: Array, q: Array, values: Array) -> Array:
    """Moves that were not tried are given a blend of the net's value and of those that were."""
    tried = np.where(visits > 0, priors + np.float32(1e-12), 0)
    total = visits.sum(axis=1)
    blend = (values + total * (tried * q).sum(axis=1) / tried.sum(axis=1)) / (1 + total)
    return np.where(visits > 0, q, blend[:, None]).astype(np.float32)


@cache
def _halving_schedules(most: int, simulations: int) -> Array:
    """For each simulation and number of moves [simulations, most + 1], the visits that the move
    to try must have. Each phase has an equal share, and then the worse half is dropped."""
    table = np.zeros((simulations, most + 1), np.float32)
    for moves in range(1, most + 1):
        phases, left, visits = max(1, math.ceil(math.log2(moves))), moves, 0
        schedule: list[int] = []
        while len(schedule) < simulations:
            for _ in range(max(1, simulations // (phases * left))):
                schedule += [visits] * left
                visits += 1
            left = min(left, max(2, math.ceil(left / 2)))
        table[:, moves] = schedule[:simulations]
    return table
