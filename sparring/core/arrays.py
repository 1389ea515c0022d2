"""Batch operations that games, learners and judges share."""

from typing import Any, TypeAlias

import numpy as np

from sparring.core.compiled import compiled

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Arrays: TypeAlias = dict[str, Array]


class TrackedRows(np.ndarray[Any, np.dtype[Any]]):
    """A buffer in a learner's state, of which a checkpoint need write only what has changed."""

    # [rows or more]. The owner sets an entry when it writes that row, and a checkpoint clears them.
    changed: Array | None = None


def distinct_rows(rows: Array) -> tuple[Array, Array]:
    """`first` [distinct] and `inverse` [n] with `rows[first][inverse] == rows`, as first seen."""
    return _distinct_rows(np.ascontiguousarray(rows).view(np.uint8))


@compiled
def _distinct_rows(rows: Array) -> tuple[Array, Array]:
    count, width = rows.shape
    size = 16
    while size < 2 * count:
        size *= 2
    table = np.full(size, -1, np.int32)
    first = np.empty(count, np.int64)
    inverse = np.empty(count, np.int64)
    found = 0
    for row in range(count):
        mixed = 0
        for column in range(width):
            mixed += rows[row, column] * _MULTIPLIERS[column & 255]
        place = (mixed >> 20) & (size - 1)
        while table[place] >= 0:
            other, differences = first[table[place]], 0
            for column in range(width):
                differences |= rows[row, column] ^ rows[other, column]
            if differences == 0:
                break
            place = (place + 1) & (size - 1)
        if table[place] < 0:
            table[place], first[found] = found, row
            found += 1
        inverse[row] = table[place]
    return first[:found], inverse


_MULTIPLIERS = np.random.default_rng(0).integers(1 << 50, size=256)


@compiled
def masked_softmax(logits: Array, legal: Array) -> Array:
    """Probabilities [n, actions] that are exactly 0 where `legal` [n, actions] is false."""
    count, actions = logits.shape
    probabilities = np.zeros((count, actions), np.float32)
    for row in range(count):
        highest = np.float32(-np.inf)
        for action in range(actions):
            if legal[row, action]:
                highest = max(highest, logits[row, action])
        total = np.float32(0)
        for action in range(actions):
            if legal[row, action]:
                probabilities[row, action] = np.exp(logits[row, action] - highest)
                total += probabilities[row, action]
        for action in range(actions):
            probabilities[row, action] /= total
    return probabilities


@compiled
def sample_rows(weights: Array, uniforms: Array) -> Array:
    """A column [n] for each row of `weights` [n, columns]; never one of weight 0."""
    count, columns = weights.shape
    chosen = np.zeros(count, np.int64)
    for row in range(count):
        total = 0.0
        for column in range(columns):
            total += weights[row, column]
        remaining = uniforms[row] * total
        for column in range(columns):
            if weights[row, column] > 0:
                chosen[row] = column
                remaining -= weights[row, column]
                if remaining < 0:
                    break
    return chosen


@compiled
def seeded_uniforms(seeds: Array, count: int) -> Array:
    """Uniform numbers [n, count] by SplitMix64. Each row follows from its own seed alone."""
    uniforms = np.empty((len(seeds), count))
    for row in range(len(seeds)):
        counter = np.uint64(seeds[row])
        for column in range(count):
            counter += np.uint64(0x9E3779B97F4A7C15)
            mixed = (counter ^ (counter >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
            mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
            uniforms[row, column] = ((mixed ^ (mixed >> np.uint64(31))) >> np.uint64(11)) / 2.0**53
    return uniforms


@compiled
def permuted(rows: Array, maps: Array, which: Array) -> Array:
    """`rows` [n, width], with the columns of each in the order `maps[which[row]]`."""
    shown = np.empty(rows.shape, rows.dtype)
    for row in range(rows.shape[0]):
        for column in range(rows.shape[1]):
            shown[row, column] = rows[row, maps[which[row], column]]
    return shown


def ragged_indices(starts: Array, lengths: Array) -> Array:
    """`arange(start, start + length)` for each pair, joined."""
    offsets = np.cumsum(lengths) - lengths
    return np.repeat(starts - offsets, lengths) + np.arange(lengths.sum())
