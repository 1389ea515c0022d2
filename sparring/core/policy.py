"""A policy: whatever chooses actions, be it a net, a search or a script.

Its outputs are guarded, since an argmax or a sample would turn a NaN into a move.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from sparring.core.arrays import Array, sample_rows
from sparring.core.compiled import compiled
from sparring.core.errors import Diverged
from sparring.core.spec import Spec
from sparring.core.state import State


class View:
    """Some acting seats [n] of a state. What a policy does not read is never computed."""

    def __init__(self, state: State, rows: Array, seats: Array) -> None:
        self.state = state
        self.rows = rows
        self.seats = seats

    @classmethod
    def acting(cls, state: State) -> Self:
        """Of every seat that is to act."""
        return cls(state, *np.nonzero(state.acting))

    @classmethod
    def of(cls, observations: Array, legal: Array, teams: Array, tables: Any = None) -> Self:
        """With no state behind it, as when another program runs the game."""
        view = cls.__new__(cls)
        vars(view).update(observations=observations, legal=legal, teams=teams, tables=tables)
        return view

    @cached_property
    def observations(self) -> Array:
        return self.state.observe(self.rows, self.seats)

    @cached_property
    def legal(self) -> Array:
        return self.state.legal[self.rows, self.seats]

    @cached_property
    def teams(self) -> Array:
        return self.state.spec.team_of.take(self.seats)

    @cached_property
    def tables(self) -> list[Any] | None:
        """The games themselves, for a policy that copies them. None if only observations came."""
        return [self.state.table(row) for row in self.rows.tolist()]


class Decision(NamedTuple):
    actions: Array  # [n, width]
    log_probabilities: Array  # [n], of the whole action; 0 where the policy does not say
    memory: Array
    # Further columns [n, ...] for the records, such as a search's visit distribution.
    extras: Mapping[str, Array] = {}


class Policy(ABC):
    # The numbers that a seat carries from one decision to the next. A game begins with zeros.
    memory_size = 0
    # It takes its likeliest action, whatever the noise.
    greedy = False

    @property
    def repeats_itself(self) -> bool:
        """Two such policies would play a few games over and over."""
        return self.greedy

    @abstractmethod
    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        """It samples by `noise` [n, width], so that paired games share their random numbers."""

    def probabilities(self, view: View) -> Array | None:
        """[n, choices] of a single head, with an empty memory. None if the policy cannot say."""
        return None

    def preferences(self, view: View) -> Array | None:
        """The same, as a measure of how good it takes each action to be."""
        return self.probabilities(view)


class DiscretePolicy(Policy):
    """One that is given by its probabilities."""

    @abstractmethod
    def probabilities(self, view: View) -> Array: ...

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        weights = playable(self.probabilities(view), view.legal)
        actions = weights.argmax(axis=1) if self.greedy else sample_rows(weights, noise[:, 0])
        return Decision(actions[:, None], np.zeros(len(actions), np.float32), memory)


class UniformOver(DiscretePolicy):
    """A scripted player: it draws evenly from the actions [n, choices] that `allowed` marks."""

    def __init__(self, allowed: Callable[[View], Array], greedy: bool = False) -> None:
        self._allowed = allowed
        self.greedy = greedy

    def probabilities(self, view: View) -> Array:
        allowed = self._allowed(view).astype(np.float32)
        return allowed / allowed.sum(axis=1, keepdims=True)


class RandomPolicy(Policy):
    def __init__(self, spec: Spec) -> None:
        self._spec = spec

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        actions = random_actions(self._spec, view.legal, noise)
        return Decision(actions, np.zeros(len(noise), np.float32), memory)

    def probabilities(self, view: View) -> Array:
        return np.asarray(view.legal / view.legal.sum(axis=1, keepdims=True))


def random_actions(spec: Spec, legal: Array, noise: Array) -> Array:
    """[n, width], uniform over `legal` [n, choices], or over the range of continuous actions."""
    if spec.heads:
        return sample_heads(np.zeros(legal.shape), legal, spec.edges, noise)[0]
    return _evenly_spread(noise)


@compiled
def sample_heads(logits: Array, legal: Array, edges: Array, noise: Array) -> tuple[Array, Array]:
    """A legal choice [n, heads] from each head's softmax, or with noise below 0 its likeliest,
    and the log-probability of each."""
    chosen, logs = np.zeros(noise.shape, np.int64), np.zeros(noise.shape, np.float32)
    odds = np.zeros(logits.shape[1])
    for row in range(len(logits)):
        for head in range(len(edges) - 1):
            first, end = edges[head], edges[head + 1]
            highest, choice, total = -np.inf, first, 0.0
            for at in range(first, end):
                if legal[row, at] and not logits[row, at] <= highest:
                    highest, choice = logits[row, at], at
            for at in range(first, end):
                odds[at] = np.exp(logits[row, at] - highest) if legal[row, at] else 0.0
                total += odds[at]
            remaining = noise[row, head] * total
            for at in range(first, end):
                if remaining >= 0 and odds[at] > 0:
                    choice, remaining = at, remaining - odds[at]
            chosen[row, head] = choice - first
            logs[row, head] = logits[row, choice] - highest - np.log(total)
    return chosen, logs


@compiled
def _evenly_spread(normals: Array) -> Array:
    spread = np.empty(normals.shape, np.float32)
    for index in np.ndindex(normals.shape):
        spread[index] = math.erf(normals[index] / math.sqrt(2))
    return spread


def finite_outputs(outputs: Array, used: Array | None = None) -> Array:
    finite = np.isfinite(outputs)
    if not finite.all() and (used is None or (used & ~finite).any()):
        raise Diverged("The policy's outputs are not finite.")
    return outputs


def playable(weights: Array, legal: Array) -> Array:
    """The weights [n, actions] from which moves are about to be chosen."""
    if not _only_legal(finite_outputs(weights), legal):
        raise Diverged("The policy's outputs are not a choice among the legal moves.")
    return weights


@compiled
def _only_legal(weights: Array, legal: Array) -> bool:
    for row in range(len(legal)):
        chooses = False
        for action in range(legal.shape[1]):
            weight = weights[row, action]
            if weight < 0 or (weight > 0 and not legal[row, action]):
                return False
            chooses |= weight > 0
        if not chooses:
            return False
    return True
