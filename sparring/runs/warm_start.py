"""`train --from`: a new model's first weights are another's, wherever their shapes agree."""

import json
from typing import NamedTuple

from sparring.core.arrays import Array, Arrays
from sparring.core.errors import InputError
from sparring.core.seeds import derive_seed
from sparring.recipes.recipe import Recipe
from sparring.registry.players import find_weights

_LEAST_KEPT = 0.01


class WarmStart(NamedTuple):
    weights: Arrays
    # What was kept, in words.
    account: str


def warm_start(agent: str, recipe: Recipe) -> WarmStart:
    label, table, old = find_weights(agent)
    learner = recipe.make_algorithm().learner(derive_seed(recipe.seed, "learner"), "cpu")
    fresh = learner.export()
    kept = {k: old[k] for k, new in fresh.items() if k in old and old[k].shape == new.shape}
    share = sum(each.size for each in kept.values()) / sum(each.size for each in fresh.values())
    renewed = ", ".join(
        f"{name} ({_shape(old[name])} before, now {_shape(new)})" if name in old else name
        for name, new in fresh.items()
        if name not in kept
    )
    if share < _LEAST_KEPT:
        theirs = table["learner"]
        raise InputError(
            f"Next to none of the weights of {label} fit this model's network. It has the learner "
            f"{theirs['name']}, with net = {json.dumps(theirs.get('net', {}))}. Use the same."
        )
    account = f"Kept all the weights of {label}."
    if renewed:
        account = f"Kept {share:.1%} of the weights from {label}. These start anew: {renewed}."
    return WarmStart(fresh | kept, account)


def _shape(array: Array) -> str:
    return " x ".join(map(str, array.shape))
