"""Draws learning curves from `train.py`'s output: `curves.py PICTURE.png JUDGE=RUN.json...`.

Runs of one model are joined by commas, and make one curve.
"""

import json
import sys
from pathlib import Path

from sparring.infra.figures import new_figure, picture_bytes


def draw(axes, judge, runs):
    minutes, scores, before = [], [], 0
    for run in runs:
        judged = [version for version in run["versions"] if judge in version]
        minutes += [(before + each["seconds"]) / 60 for each in judged]
        scores += [each[judge] for each in judged]
        before += run["wall_seconds"]
    axes.plot(minutes, scores, "o-")
    axes.set(title=runs[0]["model"], xlabel="minutes", ylabel=judge)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)


if __name__ == "__main__":
    picture, *runs = sys.argv[1:]
    figure = new_figure(2.6 * len(runs), 2.8)
    for axes, named in zip(figure.subplots(1, len(runs), squeeze=False)[0], runs, strict=True):
        judge, paths = named.split("=", 1)
        draw(axes, judge, [json.loads(Path(path).read_text()) for path in paths.split(",")])
    Path(picture).write_bytes(picture_bytes(figure, "png"))
