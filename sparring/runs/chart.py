"""The learning curves in a run's report."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from sparring.infra.figures import new_figure, picture_bytes


class Curve(NamedTuple):
    title: str
    points: list[tuple[int, float]]  # steps and scores, in the order measured
    production: int | None  # its steps
    # By steps. With these it is plotted against hours, with its intervals.
    hours: Mapping[int, float] = {}
    lows: Mapping[int, float] = {}
    highs: Mapping[int, float] = {}


def chart(curves: Sequence[Curve], first_step: int) -> str:
    """As a data URL. What came after `first_step` is this run's."""
    figure = new_figure(7, 2.4 * len(curves))
    for curve, axes in zip(curves, figure.subplots(len(curves), squeeze=False)[:, 0], strict=True):
        _draw(curve, axes, first_step)
    return f"data:image/png;base64,{base64.b64encode(picture_bytes(figure, 'png')).decode()}"


def _draw(curve: Curve, axes: Any, first_step: int) -> None:
    from matplotlib.ticker import EngFormatter

    steps, scores = np.array(_last_branch(curve.points)).T
    ours, along = steps > first_step, steps
    if curve.hours:
        along, lows, highs = np.array([[by.get(at, np.nan) for at in steps] for by in curve[3:]])
        axes.fill_between(along, lows, highs, color="tab:blue", alpha=0.15, linewidth=0)
        axes.set_xlabel("hours of training")
    else:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set_xlabel("steps played")
        if 0 < 10 * scores.min() < scores.max():
            axes.set_yscale("log")
            axes.yaxis.set_major_formatter("{x:g}")
    axes.plot(along, scores, ".-", color="0.65", label="earlier" if not ours.all() else None)
    axes.plot(along[ours], scores[ours], ".-", color="tab:blue", label="this run")
    if (served := steps == curve.production).any():
        axes.plot(along[served], scores[served], "*", color="tab:orange", ms=12, label="production")
    axes.set_title(curve.title, loc="left", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, fontsize=8)


def _last_branch(points: list[tuple[int, float]]) -> list[tuple[int, float]]:
    """Without the points that a rollback left behind."""
    kept: list[tuple[int, float]] = []
    for point in reversed(points):
        if not kept or point[0] < kept[-1][0]:
            kept.append(point)
    return kept[::-1]
