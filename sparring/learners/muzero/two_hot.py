"""Numbers as distributions over bins, which a net learns more steadily than the numbers."""

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled


def bin_centres(bound: float, bins: int) -> Array:
    """From -bound to bound, evenly spaced in sqrt(|x| + 1) - 1, and so finer near 0."""
    squashed = np.linspace(-1, 1, bins) * (np.sqrt(bound + 1) - 1)
    return (np.sign(squashed) * ((np.abs(squashed) + 1) ** 2 - 1)).astype(np.float32)


def two_hot(numbers: Array, centres: Array) -> Array:
    """Weights [..., bins] on the two nearest centres, whose mean is exactly the number."""
    return _two_hot(numbers.astype(np.float32).ravel(), centres).reshape(*numbers.shape, -1)


@compiled
def _two_hot(numbers: Array, centres: Array) -> Array:
    weights = np.zeros((len(numbers), len(centres)), np.float32)
    for row in range(len(numbers)):
        upper = 1
        while upper < len(centres) - 1 and centres[upper] < numbers[row]:
            upper += 1
        share = (numbers[row] - centres[upper - 1]) / (centres[upper] - centres[upper - 1])
        weights[row, upper] = min(max(share, 0), 1)
        weights[row, upper - 1] = 1 - weights[row, upper]
    return weights


@compiled
def expectation(outputs: Array, first: int, centres: Array) -> Array:
    """The mean [n] under the softmax of as many columns as there are centres, from `first`."""
    means = np.empty(len(outputs), np.float32)
    for row in range(len(outputs)):
        highest, total, mean = outputs[row, first], np.float32(0), np.float32(0)
        for column in range(len(centres)):
            highest = max(highest, outputs[row, first + column])
        for column in range(len(centres)):
            weight = np.exp(outputs[row, first + column] - highest)
            total, mean = total + weight, mean + weight * centres[column]
        means[row] = mean / total
    return means
