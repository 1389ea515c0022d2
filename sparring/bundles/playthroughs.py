"""Seeded random playthroughs of a user's game, which tell whether its rules have changed.

A record has a summary of each stretch of steps. What is discrete is hashed. Observations and
rewards are summed with fixed weights, so that another machine's rounding is no change.
"""

import contextlib
import hashlib
import inspect
import itertools
import json
import logging
import math
import os
import pickle
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sparring.core.errors import InputError, SparringError
from sparring.core.formats import Format
from sparring.core.own_files import file_of, short_name, text_of
from sparring.core.plugins import GAMES, find_class
from sparring.core.state import State
from sparring.games.adapters.faults import Fault
from sparring.recipes.recipe import Recipe

logger = logging.getLogger("sparring")

PLAYTHROUGHS_FORMAT = Format("playthroughs", 1)
STRETCHES, STEPS = 16, 256
ACCEPT = "SPARRING_ACCEPT_CHANGED_RULES"
# For a file whose text is as it was. Only what it imports can have changed.
_GLANCE_SECONDS = 2
_TOLERANCE = 1e-6

Playthroughs = dict[str, Any]
_recorded: dict[str, Playthroughs | None] = {}
_compared: set[str] = set()


def record_playthroughs(recipe: Recipe) -> Playthroughs | None:
    """None for a built-in game, and for one that does not repeat."""
    if recipe.game.name in GAMES:
        return None
    if (key := _identity(recipe)) not in _recorded:
        first = list(_stretches(recipe))
        again = (_in_another_process(recipe, hash_seed) for hash_seed in (1, 2))
        repeats = first and not any(any(map(_difference, first, other)) for other in again)
        record = PLAYTHROUGHS_FORMAT.stamp({"file": _file_hash(recipe), "stretches": first})
        _recorded[key] = record if repeats else None
    return _recorded[key]


def read_playthroughs(manifest: dict[str, Any], label: str) -> Playthroughs | None:
    """From the manifest of a bundle or a dataset, which need not have any."""
    record: Playthroughs | None = manifest.get("playthroughs")
    if record is not None:
        PLAYTHROUGHS_FORMAT.check(record["format"], label)
    return record


def require_same_rules(recipe: Recipe, record: Playthroughs | None, label: str) -> None:
    """`record` is from when `label` was made, and `recipe` names the game as it is now."""
    if record is None or (key := _identity(recipe) + json.dumps(record)) in _compared:
        return
    if change := _first_change(recipe, record):
        changed = f"The rules of {short_name(recipe.game.name)} have changed since {label} was made"
        if os.environ.get(ACCEPT) != "1":
            raise InputError(
                f"{changed}: seeded playthroughs give other {change}. Restore the game, or start "
                f"a new model: train with --name, and with --from to keep the weights. To go on "
                f"all the same, set {ACCEPT}=1."
            )
        logger.warning("%s. Going on, as %s is set.", changed, ACCEPT)
    _compared.add(key)


def plays_otherwise(recipe: Recipe, record: Playthroughs | None) -> bool:
    return record is not None and _first_change(recipe, record) is not None


def _in_another_process(recipe: Recipe, hash_seed: int) -> list[dict[str, Any]]:
    """A game can repeat here and not there, as one that goes through a set of strings."""
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__],
        input=pickle.dumps(recipe),
        capture_output=True,
        env=os.environ | {"PYTHONHASHSEED": str(hash_seed), "PYTHONPATH": paths},
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise SparringError(f"{short_name(recipe.game.name)} fails in another process: {cause}")
    return list(json.loads(next(x for x in done.stdout.splitlines() if x.startswith(b'[{"moves"'))))


def _first_change(recipe: Recipe, record: Playthroughs) -> str | None:
    edited = record["file"] != _file_hash(recipe)
    deadline = math.inf
    for then, now in itertools.zip_longest(record["stretches"], _stretches(recipe)):
        if change := _difference(then, now):
            return change
        deadline = min(deadline, math.inf if edited else time.monotonic() + _GLANCE_SECONDS)
        if time.monotonic() > deadline:
            break
    return None


def _stretches(recipe: Recipe) -> Iterator[dict[str, Any]]:
    game = recipe.make_game()
    # Python promises that `random()` gives the same numbers in every version. NumPy does not.
    rng = random.Random(0)
    with game.new_state(1) as state:
        for _ in range(STRETCHES):
            try:
                yield _play(state, rng)
            # That a game breaks here is a fact about its rules too. `sparring check` says more.
            except Exception as error:
                kind = type(error.__cause__ if isinstance(error, Fault) else error)
                yield {"moves": kind.__name__, "observations": [0, 0], "rewards": [0, 0]}
                return


def _play(state: State, rng: random.Random) -> dict[str, Any]:
    row, moves = np.zeros(1, np.int64), hashlib.sha256()
    sums = {"observations": np.zeros(2), "rewards": np.zeros(2)}
    place = 1 + np.cos(np.arange(state.observe_all()[0].size)).reshape(state.spec.seats, -1) / 2
    for _ in range(STEPS):
        if state.over[0]:
            state.reset(row, np.array([int(rng.random() * 2**31)]))
        acting = state.acting[0].copy()
        seen = state.observe_all()[0].reshape(place.shape)[acting] * place[acting]
        moves.update(acting.tobytes() + state.legal[0, acting].tobytes())
        state.step(row, _random_actions(state, rng))
        moves.update(state.terminated[0].tobytes() + state.over.tobytes())
        paid = state.rewards[0] * np.arange(1, len(acting) + 1)
        weight = 1 + rng.random()
        for part, values in (("observations", seen), ("rewards", paid)):
            finite = values[np.isfinite(values)]
            sums[part] += weight * finite.sum(), np.abs(finite).sum()
    return {"moves": moves.hexdigest()[:16]} | {part: each.tolist() for part, each in sums.items()}


def _random_actions(state: State, rng: random.Random) -> Any:
    spec = state.spec
    actions = np.zeros((1, spec.seats, spec.width), spec.action_type)
    for seat, head in itertools.product(np.flatnonzero(state.acting[0]), range(spec.width)):
        if spec.heads:
            legal = np.flatnonzero(state.legal[0, seat, spec.edges[head] : spec.edges[head + 1]])
            actions[0, seat, head] = legal[int(rng.random() * len(legal))]
        else:
            actions[0, seat, head] = 2 * rng.random() - 1
    return actions


def _difference(then: dict[str, Any] | None, now: dict[str, Any] | None) -> str | None:
    """Between two stretches, either of which may not have been reached."""
    if not now or not then or then["moves"] != now["moves"]:
        return "turns, legal moves or endings"
    return next((p for p in ("observations", "rewards") if not _close(then[p], now[p])), None)


def _close(first: list[float], second: list[float]) -> bool:
    """Each is a weighted sum, and the sum of the magnitudes that went into it."""
    return bool(np.allclose(first, second, rtol=0, atol=_TOLERANCE * max(first[1], second[1])))


def _file_hash(recipe: Recipe) -> str | None:
    if path := file_of(recipe.game.name):
        return hashlib.sha256(text_of(path).encode(errors="replace")).hexdigest()
    with contextlib.suppress(OSError, TypeError):
        module = inspect.getsourcefile(find_class("game", recipe.game.name, GAMES)) or ""
        return hashlib.sha256(Path(module).read_bytes()).hexdigest()
    return None


def _identity(recipe: Recipe) -> str:
    return json.dumps([recipe.to_table()["game"], _file_hash(recipe)])


if __name__ == "__main__":
    played = list(_stretches(pickle.load(sys.stdin.buffer)))
    print(f"\n{json.dumps(played)}")
