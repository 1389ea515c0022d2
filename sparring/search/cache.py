"""A cache of evaluations. A search meets many positions that the last move's search has met."""

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled
from sparring.core.copyable import Frames
from sparring.search.policy import Evaluator

_BYTES = 8 << 20
_FNV_PRIME = np.uint64(0x100000001B3)


class EvaluationCache:
    """Direct-mapped, with whole keys. It is only good while the weights stay the same."""

    def __init__(self, evaluate: Evaluator, sample: Frames, actions: int) -> None:
        self._evaluate = evaluate
        width = _keys(sample).shape[1]
        slots = max(1, _BYTES // (width + 4 * (actions + 1)))
        self._filled = np.zeros(slots, np.bool_)
        self._keys = np.empty((slots, width), np.uint8)
        self._logits = np.empty((slots, actions), np.float32)
        self._values = np.empty(slots, np.float32)

    def __call__(self, frames: Frames) -> tuple[Array, Array]:
        keys, table = _keys(frames), (self._filled, self._keys, self._logits, self._values)
        slots, missing, logits, values = _look_up(keys, *table)
        if len(missing):
            found = self._evaluate(frames.take(missing))
            _keep(keys, slots, missing, *found, logits, values, *table)
        return logits, values


def _keys(frames: Frames) -> Array:
    parts = frames.positions, frames.actions.astype(np.int16)
    return np.hstack([part.reshape(len(part), -1).view(np.uint8) for part in parts])


@compiled
def _look_up(
    keys: Array, filled: Array, held: Array, held_logits: Array, held_values: Array
) -> tuple[Array, Array, Array, Array]:
    """Each key's slot, the rows that were not found, and the logits and values of the others."""
    count, width = keys.shape
    slots, missing, misses = np.empty(count, np.int64), np.empty(count, np.int64), 0
    logits = np.empty((count, held_logits.shape[1]), np.float32)
    values = np.empty(count, np.float32)
    for row in range(count):
        mixed, differences = np.uint64(0), 0
        for column in range(width):
            mixed = (mixed ^ np.uint64(keys[row, column])) * _FNV_PRIME
        slots[row] = slot = np.int64(mixed >> np.uint64(16)) % len(filled)
        for column in range(width):
            differences |= keys[row, column] ^ held[slot, column]
        if filled[slot] and not differences:
            values[row] = held_values[slot]
            for action in range(logits.shape[1]):
                logits[row, action] = held_logits[slot, action]
        else:
            missing[misses] = row
            misses += 1
    return slots, missing[:misses], logits, values


@compiled
def _keep(
    keys: Array,
    slots: Array,
    missing: Array,
    new_logits: Array,
    new_values: Array,
    logits: Array,
    values: Array,
    filled: Array,
    held: Array,
    held_logits: Array,
    held_values: Array,
) -> None:
    for at, row in enumerate(missing):
        slot = slots[row]
        filled[slot] = True
        values[row] = held_values[slot] = new_values[at]
        for action in range(logits.shape[1]):
            logits[row, action] = held_logits[slot, action] = new_logits[at, action]
        for column in range(keys.shape[1]):
            held[slot, column] = keys[row, column]
