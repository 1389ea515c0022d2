"""What the name of a column, or of a key in JSON, means."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from sparring.solver.problem import Fault, Id, Rule, quoted

_MEANINGS = {
    "x": {"x", "easting", "east"},
    "y": {"y", "northing", "north"},
    "latitude": {"lat", "latitude", "latitud", "latitudine", "breite", "breitengrad"},
    "longitude": {
        "lon",
        "lng",
        "long",
        "longitude",
        "longitud",
        "longitudine",
        "lange",
        "langengrad",
    },
    "id": {"id", "no", "nr", "number", "index", "code", "#"},
    "name": {"name", "label", "city", "stop", "node", "location", "customer", "site", "point"},
}


class Columns(NamedTuple):
    pair: tuple[int, int]
    rule: Rule
    id: int | None


def meaning(name: str) -> str | None:
    """`X (m)`, `x_coord` and `posX` all mean x."""
    spaced = re.sub(r"\(.*\)|\[.*\]", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", name[:200]))
    plain = unicodedata.normalize("NFKD", spaced).encode("ascii", "ignore").decode().lower()
    words = set(re.findall("[a-z#]+", re.sub("coord(inate)?s?", " ", plain)))
    return next((key for key, names in _MEANINGS.items() if words & names), None)


def named_columns(names: Sequence[str], where: int | str) -> Columns | None:
    """None unless the names include a pair of coordinates."""
    meanings = list(map(meaning, names))
    pairs: list[tuple[str, str, Rule]] = [
        ("latitude", "longitude", "great circle"),
        ("x", "y", "exact"),
    ]
    for first, second, rule in pairs:
        if first in meanings and second in meanings:
            for key in (first, second):
                rivals = [
                    quoted(n) for n, means in zip(names, meanings, strict=True) if means == key
                ]
                if len(rivals) > 1:
                    raise Fault(where, f"{' and '.join(rivals)} could each be {key}. Keep one.")
            return Columns((meanings.index(first), meanings.index(second)), rule, id_column(names))
    return None


def id_column(names: Sequence[str]) -> int | None:
    meanings = list(map(meaning, names))
    return next((meanings.index(key) for key in ("id", "name") if key in meanings), None)


def as_id(text: str) -> Id:
    """A number where nothing is lost by that: 7 and 7.0, but not 007."""
    whole = re.fullmatch(r"(0|-?[1-9][0-9]{0,14})([.,]0+)?", text)
    return int(whole[1]) if whole else text
