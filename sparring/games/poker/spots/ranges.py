"""Cards and ranges as players type them: `Qs9h5d`, and `QQ+, AKs, A5s-A2s, KQo:0.5`."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.errors import InputError
from sparring.games.poker.cards import CARD_NAMES, RANKS

# In the order of `all_holes`.
_LOW, _HIGH = np.triu_indices(52, 1)
HOLDING_NAMES = [CARD_NAMES[high] + CARD_NAMES[low] for low, high in zip(_LOW, _HIGH, strict=True)]
_SYMBOLS = str.maketrans("♣♦♥♠\N{EN DASH}", "cdhs-")
_CLASS = rf"([{RANKS}])([{RANKS}])([SO]?)"


def read_cards(text: str) -> list[int]:
    cards: list[int] = []
    for name in re.findall(
        r"..?", re.sub(r"[\s,/]", "", text).translate(_SYMBOLS).replace("10", "T")
    ):
        if name.capitalize() not in CARD_NAMES:
            raise InputError(f'"{name}" is not a card. Write cards like Qs9h5d.')
        if (card := CARD_NAMES.index(name.capitalize())) in cards:
            raise InputError(f"{CARD_NAMES[card]} appears twice.")
        cards.append(card)
    return cards


def read_range(given: Any) -> Array:
    """The weights [all holes] of text, a list of it, or a mapping to weights. A later entry
    replaces an earlier one."""
    if isinstance(given, list | tuple) and all(isinstance(each, str) for each in given):
        given = ",".join(given)
    if isinstance(given, str):
        words = re.split(r"[\s,;]+", re.sub(r"\s*([-:])\s*", r"\1", given.translate(_SYMBOLS)))
        entries = [_weighted(word) for word in words if word]
    elif isinstance(given, Mapping):
        entries = list(given.items())
    else:
        raise InputError('write it as text, like "QQ+, AKs", or as holdings with their weights.')
    weights = np.zeros(len(_LOW))
    for name, weight in entries:
        if isinstance(weight, bool) or not (isinstance(weight, int | float) and 0 <= weight < 1e30):
            raise InputError(f"the weight of {str(name)[:40]} must be a number of 0 or more.")
        weights[_holdings(str(name).strip())] = weight
    return weights


def _weighted(word: str) -> tuple[str, float]:
    name, colon, written = word.partition(":")
    try:
        weight = float(written.removesuffix("%") if colon else 1) / (100 if "%" in written else 1)
    except ValueError:
        weight = math.nan
    if not 0 <= weight <= 1:
        raise InputError(f'the weight in "{word[:40]}" must be from 0 to 1, or like 50%.')
    return name, weight


def _holdings(name: str) -> Array:
    word = name.translate(_SYMBOLS).replace("10", "T").upper()
    if word in ("ANY", "RANDOM"):
        return np.ones(len(_LOW), bool)
    if re.fullmatch(rf"([{RANKS}][CDHS]){{2}}", word):
        low, high = sorted(read_cards(word))
        return np.asarray((low == _LOW) & (high == _HIGH))
    found = re.fullmatch(rf"{_CLASS}(?:(\+)|-{_CLASS})?", word)
    if not found or (found[1] == found[2] and found[3]):
        raise InputError(f'"{name[:40]}" is not a holding like AsKd, QQ+, AKs, KQo or A5s-A2s.')
    high, low = last = _ranks(found[1], found[2])
    if found[4]:
        last = (12, 12) if high == low else (high, high - 1)
    elif found[5]:
        last = _ranks(found[5], found[6])
    same_gap = last[0] - last[1] == high - low
    same_top = last[0] == high and low < high > last[1]
    if not (same_gap or same_top) or (found[5] and found[7] != found[3]):
        raise InputError(f'"{name}" is not a run like 99-66, A5s-A2s or T9s-65s.')
    lows, highs, suited = _LOW // 4, _HIGH // 4, _LOW % 4 == _HIGH % 4
    within = (min(low, last[1]) <= lows) & (lows <= max(low, last[1]))
    within &= highs == (lows + high - low if same_gap else high)
    return np.asarray(within & {"S": suited, "O": ~suited, "": True}[found[3]])


def _ranks(first: str, second: str) -> tuple[int, int]:
    low, high = sorted([RANKS.index(first), RANKS.index(second)])
    return high, low
