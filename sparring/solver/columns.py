"""What the name of a column, or of a key in JSON, means."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from sparring.solver.problem import Fault, Id, Rule, quoted

_COORDINATES = {
    "x": r"\bx\b|\beasting\b|^east$",
    "y": r"\by\b|\bnorthing\b|^north$",
    "latitude": r"\b(lat(dd|deg)?|latitud\w*|breite(ngrad)?)\b",
    "longitude": r"\b((lon|long|lng)(dd|deg)?|longitud\w*|lae?nge(ngrad)?)\b",
}
_PLACE = "(city|stop|node|location|customer|site|point)"
# The likeliest first.
_IDS = (
    f"({_PLACE} ?)?id",
    f"({_PLACE} ?)?(no|nr|number|index|code|#)",
    f"({_PLACE} ?)?(name|label)",
    r".* id",
    _PLACE,
)


class Columns(NamedTuple):
    pair: tuple[int, int]
    rule: Rule
    id: int | None


def meaning(name: str) -> str | None:
    """`X (m)`, `x_coord` and `posX` all mean x."""
    return next((key for key, form in _COORDINATES.items() if re.search(form, _words(name))), None)


def is_surely_id(name: str) -> bool:
    """A column named `city` may be only a part of an address."""
    return any(re.fullmatch(form, _words(name)) for form in _IDS[:3])


def _words(name: str) -> str:
    spaced = re.sub(r"\(.*\)|\[.*\]", " ", re.sub("(?<=[a-z])(?=[A-Z])", " ", name[:200]))
    plain = unicodedata.normalize("NFKD", spaced).encode("ascii", "ignore").decode().lower()
    return " ".join(re.findall("[a-z#]+", re.sub("coord(inate)?s?", " ", plain)))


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
    words = list(map(_words, names))
    found = (at for form in _IDS for at, name in enumerate(words) if re.fullmatch(form, name))
    return next(found, None)


def as_id(text: str) -> Id:
    """A number where nothing is lost by that: 7 and 7.0, but not 007."""
    whole = re.fullmatch(r"(0|-?[1-9][0-9]{0,14})([.,]0+)?", text)
    return int(whole[1]) if whole else text
