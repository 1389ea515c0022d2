"""A recipe as TOML, with every setting and what it means."""

from collections import defaultdict
from typing import Any

import tomlkit

from sparring.core.plugins import find_learner
from sparring.recipes.recipe import RECIPE_FORMAT, Recipe

_COMMENT_COLUMN = 30


def annotated_toml(recipe: Recipe) -> str:
    document = tomlkit.document()
    description = tomlkit.string(recipe.description, multiline="\n" in recipe.description)
    document.update(RECIPE_FORMAT.stamp({"description": description}))
    # A table's own keys must all come before the tables inside it.
    by_table, grows = defaultdict(list), find_learner(recipe.learner.name).catches_up
    for name, value, about in recipe.walk():
        *path, key = name.split(".")
        note = about.get("about", "")
        if about.get("fixed"):
            note += " (may grow)" if grows and about.get("grows") else " (fixed)"
        by_table[tuple(path)].append((key, value, note))
    for names, settings in by_table.items():
        table: Any = document
        for name in names:
            table = table.setdefault(name, tomlkit.table())
        for key, value, note in settings:
            _add(table, key, value, " ".join(note.split()))
    return tomlkit.dumps(document).rstrip()


def toml_value(value: Any) -> str:
    """On one line, even a table."""
    line = tomlkit.array()
    line.append(value)
    return line.as_string()[1:-1]


def _add(table: Any, key: str, value: Any, note: str) -> None:
    if value is None:
        # TOML has no null.
        table.add(tomlkit.comment(f"{key} =".ljust(_COMMENT_COLUMN) + f"# {note}"))
        return
    item: Any
    if isinstance(value, dict):
        item = tomlkit.inline_table()
        item.update(value)
    else:
        item = tomlkit.item(value)
    item.comment(note)
    item.trivia.comment_ws = (
        " " * max(_COMMENT_COLUMN - len(f"{key} = {item.as_string()}"), 0) + "  "
    )
    table.add(key, item)
