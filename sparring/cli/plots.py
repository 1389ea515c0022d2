"""The file that a command's plot goes to."""

import itertools
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.infra.figures import picture_bytes

_FORMATS = (".png", ".svg", ".pdf")


def plot_path(out: str | None, stem: str) -> Path:
    """`out`, or else a new file in the working folder. It is checked before the work is done."""
    if not out:
        names = (f"{stem}-{n}.png" if n > 1 else f"{stem}.png" for n in itertools.count(1))
        return next(path for name in names if not (path := Path(name).absolute()).exists())
    path = Path(out).expanduser().absolute()
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"{out} must end in one of {', '.join(_FORMATS)}.")
    if not path.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no such folder.")
    return path


def write_plot(figure: Any, path: Path) -> None:
    try:
        path.write_bytes(picture_bytes(figure, path.suffix.lower()[1:]))
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}.") from None
