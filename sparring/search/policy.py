"""Search as a policy. It wraps whatever gives priors and values, and owns no net."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sparring.core.arrays import Array
from sparring.core.copyable import Copyable, Frames, Positions
from sparring.core.policy import DiscretePolicy, View
from sparring.search.mcts import Model, Prediction, SearchResult, SearchSettings, Simulator, search

# In visits. It makes the search's own choice the likeliest among equally visited moves.
_TIE_BREAK = 0.01

# Gives logits [n, actions], minus infinity on illegal moves, and values [n] to the player to move.
Evaluator = Callable[[Frames], tuple[Array, Array]]


class RootNoise(NamedTuple):
    """How a root explores: a Gumbel root by its noise, and a pUCT root by Dirichlet noise."""

    rng: np.random.Generator
    dirichlet_alpha: float
    dirichlet_share: float
    # They scale the Gumbel noise [n].
    temperatures: Array | None = None

    def take(self, rows: Array) -> "RootNoise":
        scales = self.temperatures
        return self if scales is None else self._replace(temperatures=scales[rows])


class Planner(ABC):
    """Gives a search its roots, and the model below them."""

    # The earlier positions that it is shown.
    history = 0
    # No value is larger.
    value_bound = np.inf

    @abstractmethod
    def roots(
        self, frames: Frames, settings: SearchSettings, seed: int
    ) -> tuple[Model | Simulator, Array, Array]:
        """The model, and the roots' logits and values. Chance in the model follows from `seed`."""

    def trees_at_once(self, settings: SearchSettings) -> int:
        return 1024

    def plan(
        self,
        frames: Frames,
        settings: SearchSettings,
        noise: RootNoise | None = None,
        seed: int = 0,
    ) -> SearchResult:
        count = len(frames.positions)
        parts = -(-count // self.trees_at_once(settings))
        results = []
        for rows in np.array_split(np.arange(count), parts):
            part = frames.take(slice(rows[0], rows[-1] + 1))
            model, logits, values = self.roots(part, settings, seed)
            gumbel: Array | float = 0
            if noise and settings.root == "gumbel":
                scale = 1 if noise.temperatures is None else noise.temperatures[rows, None]
                gumbel = noise.rng.gumbel(size=logits.shape) * scale
            elif noise:
                logits = _with_dirichlet_noise(logits, noise)
            results.append(search(model, logits, values, settings, gumbel, part.teams))
        whole = SearchResult(*map(np.concatenate, zip(*results, strict=True)))
        # A learned reward, ending and value can together be more than any game's.
        return whole._replace(values=whole.values.clip(-self.value_bound, self.value_bound))


class RulesModel:
    """The true rules below the roots, as AlphaZero has them."""

    def __init__(
        self, game: Copyable, evaluate: Evaluator, roots: Frames, simulations: int, discount: float
    ) -> None:
        self.discount = discount
        self._game = game
        self._evaluate = evaluate
        self._trees = np.arange(len(roots.positions))
        known = roots.positions, roots.actions
        self._nodes = [np.repeat(each[None], simulations + 1, axis=0) for each in known]

    def expand(self, parents: Array, actions: Array, node: int) -> Prediction:
        positions, moves = self._nodes
        before = positions[parents, self._trees]
        after = self._game.advance(before[:, 0], actions)
        positions[node, :, 0] = after.positions
        if moves.shape[2]:
            positions[node, :, 1:] = before[:, :-1]
            moves[node] = np.column_stack([actions, moves[parents, self._trees, :-1]])
        logits = np.zeros((len(actions), self._game.spec.choices), np.float32)
        values = np.zeros(len(actions), np.float32)
        if len(live := np.flatnonzero(~after.terminated)):
            leaves = Frames(positions[node].take(live, axis=0), moves[node].take(live, axis=0))
            logits[live], values[live] = self._evaluate(leaves)
        return Prediction(logits, values, after.rewards, (~after.terminated).astype(np.float32))


class SearchPolicy(DiscretePolicy):
    """Plays the search's best move, with no noise."""

    greedy = True

    def __init__(self, positions: Positions, planner: Planner, settings: SearchSettings) -> None:
        self._positions = positions
        self.planner = planner
        self.settings = settings

    def probabilities(self, view: View) -> Array:
        """The search's visits, or with no simulations the prior."""
        frames = self._positions.roots(view, self.planner.history)
        # From an observation alone there is no game to copy.
        searches = self.settings.simulations and (frames.tables or frames.teams is None)
        if not searches:
            return self.planner.plan(frames, replace(self.settings, simulations=0)).policies
        result = self.planner.plan(frames, self.settings)
        result.visits[np.arange(len(result.moves)), result.moves] += _TIE_BREAK
        return result.visits / (self.settings.simulations + _TIE_BREAK)

    def values(self, view: View) -> Array:
        """The net's [n], to the player to move."""
        frames = self._positions.roots(view, self.planner.history)
        values = self.planner.plan(frames, replace(self.settings, simulations=0)).values
        return values if values.ndim == 1 else values[np.arange(len(values)), view.teams]

    def preferences(self, view: View) -> Array:
        """A Gumbel root spreads its visits over bad moves too, and its improved policy does not."""
        frames = self._positions.roots(view, self.planner.history)
        return self.planner.plan(frames, self.settings).policies


def _with_dirichlet_noise(logits: Array, noise: RootNoise) -> Array:
    legal = logits > -np.inf
    priors = np.exp(logits - logits.max(axis=1, keepdims=True))
    priors /= priors.sum(axis=1, keepdims=True)
    drawn = (noise.rng.gamma(noise.dirichlet_alpha, size=logits.shape) + 1e-30) * legal
    drawn /= drawn.sum(axis=1, keepdims=True)
    mixed = (1 - noise.dirichlet_share) * priors + noise.dirichlet_share * drawn
    return np.where(legal, np.log(mixed + 1e-30), -np.inf).astype(np.float32)
