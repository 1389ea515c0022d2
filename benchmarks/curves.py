"""Draws learning curves from `train.py`'s output: `curves.py PICTURE.png JUDGE=RUN.json...`."""

import json
import sys
from pathlib import Path

from sparring.infra.figures import new_figure, picture_bytes


def draw(axes, judge, run):
    judged = [version for version in run["versions"] if judge in version]
    axes.plot([each["seconds"] / 60 for each in judged], [each[judge] for each in judged], "o-")
    axes.set(title=run["model"], xlabel="minutes", ylabel=judge)
    axes.set_xlim(left=0)
    axes.grid(alpha=0.3)


if __name__ == "__main__":
    picture, *runs = sys.argv[1:]
    figure = new_figure(2.6 * len(runs), 2.8)
    for axes, named in zip(figure.subplots(1, len(runs), squeeze=False)[0], runs, strict=True):
        judge, path = named.split("=", 1)
        draw(axes, judge, json.loads(Path(path).read_text()))
    Path(picture).write_bytes(picture_bytes(figure, "png"))
