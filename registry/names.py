"""Names of models and datasets, which become folder names and registry entries."""

import re
from pathlib import Path

from sparring.core.errors import InputError
from sparring.recipes.game_names import game_label, names_a_game

STAGING, PRODUCTION = "staging", "production"
# The alias of the version whose levels were measured last, and the tag that holds them.
LEVELS = "levels"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def is_name(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def check_name(text: str, kind: str = "model") -> str:
    if not is_name(text):
        raise InputError(
            f'"{text}" cannot name a {kind}. Use up to 64 letters, digits, ".", "-" and "_", '
            "starting with a letter or a digit."
        )
    return text


def model_folder(model: str) -> str:
    """The key in the store under which a model's records and checkpoints lie."""
    return f"models/{model}"


def rolled_back_records(model: str, number: int) -> str:
    """The key under which the records of a version wait while `staging` is on another line."""
    return f"{model_folder(model)}/rolled-back/{number:06}"


def model_name(recipe: str, chosen: str | None) -> str:
    """The chosen name, or else the recipe's, with a dash for what a name cannot hold."""
    if chosen is not None:
        return check_name(chosen)
    label = game_label(recipe) if names_a_game(recipe) else Path(recipe).stem
    name = re.sub(r"[^A-Za-z0-9._-]+", "-", label).strip("-._")
    if not is_name(name):
        raise InputError(f"A model cannot be named after {recipe}. Give it a name with --name.")
    return name
