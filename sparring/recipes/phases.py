"""A recipe's phases: changes of settings that a model goes through as its training grows."""

import functools
import math
from collections.abc import Iterable, Mapping
from typing import Any

from sparring.core.errors import InputError
from sparring.core.settings import check_table_name, validate

START = "from_steps"
MAX_PHASES = 16
_OF_SELF_PLAY = ("steps_per_tick", "ticks_per_round")
_OF_GRAPH_NET = {
    "net": {"kind": 0, "representation_blocks": 0, "dynamics_blocks": 0, "prediction_blocks": 0},
    "fit": {"observation_weight": 0},
}


def read_phases(table: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """By name, in the order of their steps. Those with none come last, or else a phase that was
    meant for a stuck model would be started by any that follows it."""
    if len(table) > MAX_PHASES:
        raise InputError(f"A recipe has at most {MAX_PHASES} phases, not {len(table)}.")
    phases = {
        name: validate(dict[str, Any], each, f"phases.{name}") for name, each in table.items()
    }
    starts = {}
    for name, phase in phases.items():
        check_table_name(name, "phase")
        starts[name] = validate(int, phase.get(START, 0), f"phases.{name}.{START}", 0) or math.inf
        for key in _dotted(changes_of(phase)):
            section, _, rest = key.partition(".")
            of_learner = section == "learner" and rest not in ("", "name")
            if not (of_learner or (section == "self_play" and rest in _OF_SELF_PLAY)):
                raise InputError(
                    f"phases.{name} cannot change {key}. A phase has {START}, the learner's "
                    f"settings, and self_play's {' and '.join(_OF_SELF_PLAY)}."
                )
    return {name: phases[name] for name in sorted(phases, key=starts.__getitem__)}


def changes_of(phase: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in phase.items() if key != START}


def phase_due(phases: Mapping[str, Mapping[str, Any]], steps: int) -> int:
    """The last one, counted from 1, that begins by so many steps. 0 is the recipe as it stands."""
    starts = enumerate((phase.get(START, 0) for phase in phases.values()), 1)
    return max((number for number, start in starts if 0 < start <= steps), default=0)


def without_changes(table: Mapping[str, Any], phases: Iterable[Mapping[str, Any]]) -> Any:
    """Without the settings that those phases change."""
    return functools.reduce(_without, phases, table)


def overridden(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A recipe's table with `changes`, which then hold in the phases that it had as well."""
    base = _without_what_no_longer_applies(base, changes)
    merged = merge(base, {key: value for key, value in changes.items() if key != "phases"})
    phases = base.get("phases")
    if isinstance(phases, dict):
        same_learner = not _names_another(base.get("learner"), changes.get("learner"))
        keeps = same_learner and changes.get("phases") != {}
        merged["phases"] = {n: _without(each, changes) for n, each in phases.items() if keeps}
    return merge(merged, {"phases": changes["phases"]}) if "phases" in changes else merged


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        # Settings of one game or learner mean nothing to another.
        replaces = key in ("game", "learner") and _names_another(old, value)
        if isinstance(old, dict) and isinstance(value, dict) and not replaces:
            value = merge(old, value)
        merged[key] = value
    return merged


def _without_what_no_longer_applies(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Any:
    """Pattern tables and exact endgames belong to one game, and to an mlp and to AlphaZero. A
    graph net's settings suit no other game or kind of net."""
    asked, other_game = _dotted(changes), _names_another(base.get("game"), changes.get("game"))
    dropped: dict[str, Any] = {}
    if other_game or asked.get("learner.net.kind", "mlp") != "mlp":
        dropped |= {"net": {"patterns": 0}}
    if other_game or asked.get("learner.model") == "learned":
        dropped |= {"search": {"endgame": 0}, "test_search": {"endgame": 0}}
    other_kind = asked.get("learner.net.kind", "graph") != "graph"
    if _dotted(base).get("learner.net.kind") == "graph" and (other_game or other_kind):
        dropped = merge(dropped, _OF_GRAPH_NET)
    return _without(base, {"learner": dropped}) if isinstance(base.get("learner"), dict) else base


def _names_another(old: Any, new: Any) -> bool:
    both_named = all(isinstance(each, dict) and "name" in each for each in (old, new))
    return both_named and old["name"] != new["name"]


def _without(table: Any, changes: Any) -> Any:
    if not (isinstance(table, dict) and isinstance(changes, dict)):
        return table
    return {
        key: _without(value, changes.get(key))
        for key, value in table.items()
        if key not in changes or isinstance(value, dict)
    }


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        if isinstance(value, dict):
            flat |= {f"{key}.{rest}": each for rest, each in _dotted(value).items()}
        else:
            flat[key] = value
    return flat
