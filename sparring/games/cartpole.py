"""CartPole: keep a pole upright on a cart for 500 steps. Constants are those of CartPole-v1."""

import math
import re

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled
from sparring.core.copyable import Copyable, CopyableState, Transition
from sparring.core.errors import InputError
from sparring.core.notation import Notation, named_probabilities
from sparring.core.policy import Policy
from sparring.core.spec import Head, Spec

_GRAVITY, _FORCE, _SECONDS = 9.8, 10.0, 0.02
_POLE_MASS, _TOTAL_MASS, _HALF_POLE = 0.1, 1.1, 0.5
_TRACK, _MOST_TILT, _START_SPREAD = 2.4, math.radians(12), 0.05
# Brings each number of a state to about the size of 1.
_SCALES = np.array([1.0, 1.0, 10.0, 1.0])


class CartPole(Copyable, Notation):
    """A position is the cart's place and speed, then the pole's angle and its rate of turn."""

    spec = Spec((4,), heads=(Head(2),), longest=500, bounds=(0, 500))
    unit = "steps an episode"
    duels_per_chunk = 64
    typical_steps = 500
    blank = np.zeros(4)
    action_names = ("left", "right")
    action_planes = np.eye(2, dtype=np.float32).reshape(2, 1, 1, 2)
    action_maps = np.arange(2)[None]

    def start(self, seeds: Array) -> Array:
        rngs = map(np.random.default_rng, seeds.tolist())
        drawn = [rng.uniform(-_START_SPREAD, _START_SPREAD, 4) for rng in rngs]
        # Stored games began at these roundings, and must replay exactly.
        return np.array(drawn, np.float32).astype(np.float64)

    def is_start(self, positions: Array) -> Array:
        return np.abs(positions).max(axis=1) <= np.float32(_START_SPREAD)

    def legal(self, positions: Array) -> Array:
        return np.ones((len(positions), 2), bool)

    def advance(self, positions: Array, actions: Array) -> Transition:
        return Transition(*_step(np.ascontiguousarray(positions), actions))

    def features(self, positions: Array) -> Array:
        return (positions * _SCALES).astype(np.float32).reshape(-1, 1, 1, 4)

    def ask(self, policy: Policy, position: str) -> dict[str, float]:
        return named_probabilities(policy, self.read_position(position), self.action_names)[0]

    def read_position(self, position: str) -> CopyableState:
        try:
            state = np.array([re.split(r"[\s,]+", position.strip(" \t\r\n[]()"))], np.float64)
        except (ValueError, AttributeError):
            state = np.zeros(0)
        if state.shape != (1, 4) or not (np.abs(state) < 1e6).all():
            raise InputError(
                "A CartPole position is four numbers: the cart's place and speed, and the pole's "
                "angle and rate of turn, like 0,0,0.02,-0.1."
            )
        if abs(state[0, 0]) > _TRACK or abs(state[0, 2]) > _MOST_TILT:
            raise InputError("The episode is over: the cart is off the track or the pole is down.")
        return self.state_at(state)


@compiled
def _step(states: Array, actions: Array) -> tuple[Array, Array, Array]:
    after, ended = np.empty_like(states), np.empty(len(states), np.bool_)
    for row in range(len(states)):
        place, speed, tilt, turn = states[row, 0], states[row, 1], states[row, 2], states[row, 3]
        sine, cosine = math.sin(tilt), math.cos(tilt)
        force = _FORCE if actions[row] else -_FORCE
        push = (force + _POLE_MASS * _HALF_POLE * turn**2 * sine) / _TOTAL_MASS
        inertia = _HALF_POLE * (4 / 3 - _POLE_MASS * cosine**2 / _TOTAL_MASS)
        swing = (_GRAVITY * sine - cosine * push) / inertia
        thrust = push - _POLE_MASS * _HALF_POLE * swing * cosine / _TOTAL_MASS
        after[row, 0], after[row, 1] = place + _SECONDS * speed, speed + _SECONDS * thrust
        after[row, 2], after[row, 3] = tilt + _SECONDS * turn, turn + _SECONDS * swing
        ended[row] = abs(after[row, 0]) > _TRACK or abs(after[row, 2]) > _MOST_TILT
    return after, np.ones(len(states), np.float32), ended
