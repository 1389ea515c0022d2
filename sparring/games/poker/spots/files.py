"""A spot from a TOML or JSON file."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.text import Unreadable, json_slip, read_text, toml_slip
from sparring.games.poker.spots.spot import Spot

KEYS = ("board", "pot", "stack", "bets", "oop_range", "ip_range")
MAX_BYTES = 1 << 20


def read_spot(path: Path) -> tuple[Spot, list[str]]:
    """With the keys that were ignored."""
    try:
        table = _parse(read_text(path, MAX_BYTES))
        fields = _distinct([(re.sub("[ -]", "_", k.strip().lower()), v) for k, v in table.items()])
        if missing := [key for key in KEYS if key not in fields]:
            raise InputError(f"a spot needs {', '.join(missing)}.")
        return Spot(*(fields.pop(key, None) for key in (*KEYS, "big_blind"))), list(fields)
    except Unreadable as error:
        raise InputError(f"{path}: {error}.") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _parse(text: str) -> Any:
    is_json = text.lstrip().startswith("{")
    try:
        return json.loads(text, object_pairs_hook=_distinct) if is_json else tomllib.loads(text)
    except InputError:
        raise
    except (ValueError, RecursionError) as error:
        slip = (
            json_slip(error) if isinstance(error, json.JSONDecodeError) else toml_slip(text, error)
        )
        kind = "valid JSON" if is_json else "a JSON object, nor valid TOML"
        raise InputError(f"it is not {kind}: {error}.{slip}") from None


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise InputError(f'"{key[:40]}" is given twice.')
        table[key] = value
    return table
