"""A game that is named in place of a recipe."""

import re
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.own_files import anchored, file_of, split_arguments

_LIBRARIES = ("gymnasium", "openspiel", "pettingzoo")


def names_a_game(source: str) -> bool:
    """As `kalah.py:Kalah` and `openspiel:hex` do."""
    library, colon, _ = source.partition(":")
    return bool(file_of(source) or (colon and library in _LIBRARIES))


def game_label(source: str) -> str:
    """A few words of a source that `names_a_game`, after which its model is named."""
    name = split_arguments(source)[0]
    if not (path := file_of(name)):
        return name.partition(":")[2].rpartition("/")[2].lower()
    stem, kind = Path(path).stem.lower(), name[len(path) + 1 :]
    if re.sub("[-_ ]", "", stem) == kind.lower():
        return stem
    return re.sub("(?<=[a-z0-9])(?=[A-Z])", "-", kind).lower()


def game_table(source: str) -> dict[str, Any]:
    """The [game] table of a source that `names_a_game`."""
    name, unnamed, options = split_arguments(anchored(source, Path()))
    if unnamed:
        raise InputError(f"Name each argument of {source}, as in Class(size=5).")
    library, _, game_id = name.partition(":")
    table = {"name": name} if file_of(name) else {"name": library, "id": game_id}
    return table | ({"options": options} if options else {})
