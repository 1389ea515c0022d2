"""Where in a recipe's table the user's own files may be named."""

from collections.abc import Mapping
from typing import Any


def named_classes(table: Mapping[str, Any]) -> list[tuple[Any, Any]]:
    """The tables of a recipe that name a class, each with the key that holds the name."""
    learner = table.get("learner")
    net = learner.get("net") if isinstance(learner, dict) else None
    named = [(table.get("game"), "name"), (learner, "name"), (net, "module")]
    return _holding_text([*named, *((judge, "kind") for judge in _judges(table))])


def named_bots(table: Mapping[str, Any]) -> list[tuple[Any, Any]]:
    """The same for what may name a bot. Several are made a list, which can be changed."""
    named = [(table.get("teacher"), "bot"), *((judge, "opponent") for judge in _judges(table))]
    found = _holding_text(named)
    for part, key in [(table.get("league"), "bots"), *((j, "opponents") for j in _judges(table))]:
        if isinstance(part, dict) and isinstance(part.get(key), list | tuple):
            bots = part[key] = list(part[key])
            found += [(bots, at) for at, name in enumerate(bots) if isinstance(name, str)]
    return found


def _judges(table: Mapping[str, Any]) -> list[Any]:
    return list(table["judges"].values()) if isinstance(table.get("judges"), dict) else []


def _holding_text(named: list[tuple[Any, str]]) -> list[tuple[Any, Any]]:
    return [(t, key) for t, key in named if isinstance(t, dict) and isinstance(t.get(key), str)]
