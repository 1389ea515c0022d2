"""Recipes from TOML files, with what they extend and what the command line overrides."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.own_files import anchored
from sparring.core.settings import suggest, validate
from sparring.core.text import Missing, Unreadable, read_text, toml_slip
from sparring.recipes.game_names import game_table, names_a_game
from sparring.recipes.named_files import named_bots, named_classes
from sparring.recipes.phases import merge, overridden, read_phases, without_changes
from sparring.recipes.picking import pick_recipe, pick_rules
from sparring.recipes.recipe import Recipe, read_game

MAX_BYTES = 1 << 20
MAX_CHAIN = 16
# These flags drop the settings that no longer apply, which must not be those of other flags.
_FIRST = {"game.name": 0, "learner.name": 0, "learner.net.kind": 1}


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


def descriptions() -> dict[str, str]:
    """Of the built-in recipes, whether or not the libraries that they need are installed."""
    return {name: _read_chain(name, Path(), 0)["description"] for name in built_in()}


def load_recipe(
    source: str, overrides: Sequence[str] = (), earlier: Recipe | None = None
) -> Recipe:
    """`source` is a built-in name, a file or a game. Each override is `dotted.key=value`.

    Where it names no learner, all that it leaves out is picked. What is fixed is then taken
    from the model's `earlier` recipe, so that it trains on when a later release picks otherwise.
    So it is too where a built-in recipe has another kind of net than the model.
    """
    written = _read_source(source, earlier)
    table = _with_flags(written, overrides)
    learner = _learner_name(table)
    if not _learner_name(written):
        learner = learner or (earlier and earlier.learner.name)
        own_net = any(key == "module" and part[key] for part, key in named_classes(table))
        rules, reasons = pick_rules(read_game(table))
        if earlier:
            stored = earlier.to_table()["game"]
            rules = {key: stored[key] for key in ("teams", "max_steps") if key in stored}
        table["game"] = rules | table["game"]
        picked = pick_recipe(read_game(table), learner, own_net, reasons)
        if earlier and earlier.learner.name == picked["learner"]["name"]:
            picked = merge(picked, _before_its_phases(earlier, table))
        table = overridden(picked, table)
    elif not table.get("judges"):
        table["judges"] = pick_recipe(read_game(table), learner)["judges"]
    recipe = Recipe.from_table(table)
    recipe.check()
    return recipe


def _before_its_phases(earlier: Recipe, table: dict[str, Any]) -> Any:
    """The model's learner, without what the phases of `table` will set again."""
    phases = read_phases(validate(dict[str, Any], table.get("phases", {}), "phases"))
    begun = [phases[name] for name in list(earlier.phases)[: earlier.phase] if name in phases]
    return without_changes({"learner": earlier.to_table()["learner"]}, begun)


def is_picked(source: str) -> bool:
    return not _learner_name(_read_source(source))


def anchored_source(source: str) -> str:
    """So that it means the same from any folder."""
    if names_a_game(source) or source in built_in():
        return anchored(source, Path())
    return str(Path(source).expanduser().absolute())


def anchored_override(text: str) -> str:
    """The same for a `dotted.key=value` that names a file."""
    value: Any = _anchored(_read_override(text), Path())
    if value == _read_override(text):
        return text
    key = override_key(text)
    for name in key.split("."):
        value = value[name]
    from sparring.recipes.writing import toml_value

    return f"{key}={toml_value(value)}"


def _read_source(source: str, earlier: Recipe | None = None) -> dict[str, Any]:
    if source.lower().endswith(".py"):
        raise InputError(f"Name the class too, as in {source}:MyClass.")
    if names_a_game(source):
        return {"game": game_table(source)}
    return _read_chain(source, Path(), 0, earlier)


def _learner_name(table: dict[str, Any]) -> Any:
    """A [learner] that is no table counts as named, and is refused as the recipe is read."""
    learner = table.get("learner", {})
    return learner.get("name") if isinstance(learner, dict) else True


def _with_flags(table: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    for override in sorted(overrides, key=lambda text: _FIRST.get(override_key(text), 2)):
        table = overridden(table, _anchored(_read_override(override), Path()))
    return table


def override_key(override: str) -> str:
    return override.partition("=")[0].strip()


def recipe_of_game(game: str) -> Recipe:
    """The built-in recipe that gives a game's baselines their rules and their judges."""
    return load_recipe({"cartpole": "cartpole-muzero"}.get(game, game))


def adjusted(recipe: Recipe, overrides: Sequence[str]) -> Recipe:
    """A version's recipe, with changes that its weights can bear."""
    changed = Recipe.from_table(_with_flags(recipe.to_table(), overrides))
    if fixed := changed.changes_since(recipe, only_fixed=True):
        raise InputError(f"These settings are fixed once a model is trained: {'; '.join(fixed)}.")
    return changed


def _read_chain(
    source: Any, folder: Path, depth: int, earlier: Recipe | None = None
) -> dict[str, Any]:
    if not isinstance(source, str):
        raise InputError(f"extends must name a recipe or a file, not {source!r}.")
    if depth > MAX_CHAIN:
        raise InputError(f"{source} extends itself, or a chain of more than {MAX_CHAIN} recipes.")
    path = built_in().get(source) or folder / Path(source).expanduser()
    table = _anchored(_read_file(path, source), path.parent)
    ours = source in built_in()
    if "extends" in table:
        base = _read_chain(table.pop("extends"), path.parent, depth + 1, None if ours else earlier)
        table = overridden(base, table)
    return _keeping_kind_of_net(table, earlier) if ours and earlier else table


def _keeping_kind_of_net(table: dict[str, Any], earlier: Recipe) -> dict[str, Any]:
    """The learner's other settings suit its net, so the model keeps them all."""
    ours, kept = table.get("learner", {}), earlier.to_table()["learner"]
    kind = ours.get("net", {}).get("kind")
    if kind and ours["name"] == kept["name"] and kind != kept["net"]["kind"]:
        return overridden(table | {"learner": kept}, {"learner": {"model": ours["model"]}})
    return table


def _anchored(table: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A file that a recipe names is found from the recipe's own folder."""
    for part, key in [*named_classes(table), *named_bots(table)]:
        part[key] = anchored(part[key], folder)
    return table


def _read_file(path: Path, source: str) -> dict[str, Any]:
    try:
        # The built-in ones are UTF-8, and must load where the decoding library is not installed.
        if source in built_in():
            text = path.read_text("utf-8")
        else:
            text = read_text(path, MAX_BYTES, may_be_empty=True)
    except Missing:
        hint = "" if path.suffix else f" {suggest(source, built_in())}"
        raise InputError(f'There is no recipe or file "{source}".{hint}') from None
    except Unreadable as error:
        raise InputError(f"{path}: {error}.") from None
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.{toml_slip(text, error)}") from None


def _read_override(text: str) -> dict[str, Any]:
    key, equals, written = (part.strip() for part in text.partition("="))
    if not equals or not all(key.split(".")):
        raise InputError(f'--set takes key=value, like learner.q.rate=0.001, not "{text}".')
    value: Any
    try:
        value = tomllib.loads(f"value = {written}")["value"]
    except (ValueError, RecursionError):
        value = _bare_value(written)
    for name in reversed(key.split(".")):
        value = {name: value}
    return dict(value)


def _bare_value(written: str) -> Any:
    """What TOML refuses but a shell user means: unquoted text, `.5`, `True`."""
    try:
        return float(written)
    except ValueError:
        return {"True": True, "False": False}.get(written, written)
