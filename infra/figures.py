"""Matplotlib is imported only here, when a figure is wanted, with its cache kept in the home."""

import io
import os
import warnings
from typing import Any

from sparring.infra.home import home_folder


def new_figure(width: float, height: float) -> Any:
    os.environ.setdefault("MPLCONFIGDIR", str(home_folder("matplotlib")))
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), layout="constrained")


def picture_bytes(figure: Any, kind: str) -> bytes:
    import matplotlib

    picture = io.BytesIO()
    # In an SVG, words stay words, which the viewer can show in any script.
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(picture, format=kind, dpi=100)
    return picture.getvalue()
