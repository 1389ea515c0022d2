"""A recipe as TOML, with every setting and what it means."""

import json
from collections.abc import Iterator
from itertools import groupby

from sparring.recipes.recipe import RECIPE_FORMAT, Recipe


def annotated_toml(recipe: Recipe) -> str:
    return "\n".join(_lines(recipe))


def _lines(recipe: Recipe) -> Iterator[str]:
    yield f"format = {RECIPE_FORMAT}"
    yield f"description = {json.dumps(recipe.description, ensure_ascii=False)}"
    rows = [(*name.rpartition(".")[::2], value, about) for name, value, about in recipe.walk()]
    tables = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: tables.index(row[0]))
    for table, settings in groupby(rows, key=lambda row: row[0]):
        if table:
            yield f"\n[{table}]"
        for _, key, value, about in settings:
            written = f"# {key} =" if value is None else f"{key} = {_written(value)}"
            note = about.get("about", "") + " (fixed)" * bool(about.get("fixed"))
            yield f"{written:<30}  # {note}"


def _written(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_written(k)} = {_written(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_written, value))}]"
    return json.dumps(value, ensure_ascii=False)
