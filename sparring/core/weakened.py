"""A policy made easier to beat, by a `noise` from 0 for none to 1 for random play."""

import numpy as np

from sparring.core.arrays import Array
from sparring.core.policy import Decision, DiscretePolicy, Policy, View, random_actions
from sparring.core.spec import Spec


def softening(noise: float, greedy: bool) -> tuple[float, float]:
    """The power of the probabilities, which is 1 over the temperature, and the share of moves that
    are random. A temperature errs as people do, but leaves a certain move certain."""
    temperature = 2 * noise / max(1 - noise, 1e-6) + (not greedy)
    return 1 / max(temperature, 0.02), noise**3


def softened(weights: Array, legal: Array, noise: float, greedy: bool) -> Array:
    power, share = softening(noise, greedy)
    tempered = (weights / weights.max(axis=1, keepdims=True)) ** power
    tempered /= tempered.sum(axis=1, keepdims=True)
    even = legal / legal.sum(axis=1, keepdims=True)
    return np.asarray((1 - share) * tempered + share * even, np.float32)


def has_probabilities(spec: Spec, policy: Policy) -> bool:
    """Whether `probabilities` says all that the policy would do."""
    return len(spec.heads) == 1 and not policy.memory_size


class Tempered(DiscretePolicy):
    def __init__(self, policy: Policy, noise: float) -> None:
        self._policy = policy
        self._noise = noise

    @property
    def repeats_itself(self) -> bool:
        return self._policy.greedy

    def probabilities(self, view: View) -> Array:
        weights = np.asarray(self._policy.probabilities(view))
        return softened(weights, view.legal, self._noise, self._policy.greedy)


class Blundering(Policy):
    """For a policy with a memory or several heads: each choice is random with chance `noise`."""

    def __init__(self, spec: Spec, policy: Policy, noise: float) -> None:
        self._spec = spec
        self._policy = policy
        self._noise = noise
        self.memory_size = policy.memory_size

    def act(self, view: View, memory: Array, noise: Array) -> Decision:
        # Whichever side of the share a number falls on, it is uniform there.
        blunders = noise < self._noise
        noise = np.where(blunders, noise, noise - self._noise) / np.abs(~blunders - self._noise)
        decision = self._policy.act(view, memory, noise)
        at_random = random_actions(self._spec, view.legal, noise)
        return decision._replace(actions=np.where(blunders, at_random, decision.actions))
