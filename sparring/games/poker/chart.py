"""The 13 x 13 chart of a range's play: aces first, and suited holdings above the pairs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.games.poker.cards import RANKS

_RANKS = RANKS[::-1]
_PIXELS = 60
_PASSIVE = {"fold": (0.72, 0.78, 0.85), "check": (0.45, 0.75, 0.55), "call": (0.45, 0.75, 0.55)}
_SMALLEST, _LARGEST = np.array([1.0, 0.82, 0.45]), np.array([0.75, 0.2, 0.25])
_ABSENT = (0.96, 0.96, 0.96)


def by_cell(chances: Array, weights: Array) -> tuple[Array, Array]:
    """From [all holes, moves] and [all holes], the mean chances [13, 13, moves] and weights."""
    first, second = np.triu_indices(52, 1)
    low, high = 12 - first // 4, 12 - second // 4
    cell = np.where(first % 4 == second % 4, 13 * high + low, 13 * low + high)
    sums, totals = np.zeros((169, chances.shape[1])), np.bincount(cell, weights)
    np.add.at(sums, cell, chances * weights[:, None])
    means = sums / np.maximum(totals, 1e-30)[:, None]
    return means.reshape(13, 13, -1), (totals / np.bincount(cell)).reshape(13, 13)


def draw_chart(
    figure: Any, chances: Array, weights: Array, names: Sequence[str], title: str
) -> None:
    """A cell is as full as its holdings' `weights`, and striped by the chances of the moves."""
    chart, filled = by_cell(chances, weights)
    passive = [_PASSIVE[name] for name in names if name in _PASSIVE]
    raises = np.linspace(_SMALLEST, _LARGEST, len(names) - len(passive))
    colours = np.vstack([*passive, raises, _ABSENT])
    middles = (np.arange(_PIXELS) + 0.5) / _PIXELS
    moves = (chart.cumsum(axis=2)[:, :, None, :-1] < middles[:, None]).sum(axis=3)
    is_filled = filled[:, None, :, None] > middles[::-1, None, None]
    picture = np.where(is_filled, moves[:, None], len(names)).reshape(13 * _PIXELS, -1)
    axes = figure.subplots()
    axes.imshow(colours[picture], extent=(0, 13, 13, 0), interpolation="nearest")
    for row, column in np.ndindex(13, 13):
        kind = "s" if row < column else "o" if row > column else ""
        name = _RANKS[min(row, column)] + _RANKS[max(row, column)] + kind
        ink = "black" if filled[row, column] > 0.5 / _PIXELS else "0.7"
        axes.text(column + 0.5, row + 0.5, name, c=ink, ha="center", va="center", in_layout=False)
    axes.hlines(range(14), 0, 13, color="white")
    axes.vlines(range(14), 0, 13, color="white")
    for name, share, colour in zip(names, weights @ chances / weights.sum(), colours, strict=False):
        axes.fill([], [], color=colour, label=f"{name}: {share:.1%}")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, title="Of the range")
    axes.set(title=title, xlim=(0, 13), ylim=(13, 0))
    axes.set_axis_off()
