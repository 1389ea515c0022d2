"""The folder that holds all state."""

import os
from pathlib import Path

import platformdirs

from sparring.errors import InputError


def home() -> Path:
    chosen = os.environ.get("SPARRING_HOME") or platformdirs.user_data_dir("sparring")
    return Path(chosen).expanduser().absolute()


def home_folder(*parts: str) -> Path:
    """A folder under the home, made if need be."""
    folder = home().joinpath(*parts)
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"{folder} cannot be made: {error.strerror}. Set SPARRING_HOME to a writable folder."
        ) from error
    return folder
