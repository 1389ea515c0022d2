"""From an agent's name to the player that it means."""

import json
import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import safetensors.numpy

from sparring.bundles.bundle import MANIFEST, read_verified
from sparring.bundles.exports import read_export, store_levels
from sparring.bundles.levels import Levels, level_of, read_levels
from sparring.bundles.player import Player
from sparring.bundles.playthroughs import require_same_rules
from sparring.core.arrays import Arrays
from sparring.core.errors import InputError
from sparring.core.own_files import anchored, file_of, text_of
from sparring.core.plugins import GAMES
from sparring.core.settings import suggest
from sparring.games.opponents import GTP, find_opponent
from sparring.recipes.files import built_in, load_recipe, recipe_of_game
from sparring.recipes.game_names import names_a_game
from sparring.recipes.recipe import Recipe
from sparring.registry.connection import may_hold, plain_errors, registry_exists
from sparring.registry.models import Registry, no_such_model, require_kept
from sparring.registry.names import LEVELS, PRODUCTION, STAGING, is_name
from sparring.registry.versions import Origin, Version

_ARGUMENTS = r"(\([^()]*(\([^()]*\)[^()]*)*\))?"
# A library's game, a class, a recipe's file or a name, and then who plays it.
_BASELINE = re.compile(
    rf"(?P<game>(gymnasium|openspiel|pettingzoo):[^:(]+{_ARGUMENTS}|[^:]+\.py:\w+{_ARGUMENTS}"
    r"|[^:]+\.toml|[\w.-]+(?<!\.py)):(?P<baseline>.*)",
    re.IGNORECASE | re.DOTALL,
)


# It takes a query for each version between the two, and never changes.
_descent: dict[tuple[Origin, Origin], bool] = {}


@dataclass(frozen=True)
class Registered:
    model: str
    which: str | int


def parse_name(name: str, trust: bool = False) -> Registered | Player:
    """A baseline or a folder is loaded at once. A model's name wins over a folder's: `./NAME`
    means the folder."""
    model, at, which = name.partition("@")
    is_bundle = _is_bundle(name)
    if _is_bot(name):
        other = "" if name.startswith(GTP) else f" A game's own baselines are like {name}:random."
        raise InputError(
            f"{name} is a bot, which plays the game of the agent that it is named beside. Alone, "
            f"name it as MODEL:{name}.{other}"
        )
    if not is_bundle and (found := _BASELINE.fullmatch(name)):
        return _baseline(_recipe_of(found["game"]), found["baseline"], name)
    if is_name(model) and (not is_bundle or _is_registered(model)):
        if re.fullmatch("[0-9]{1,9}", which):
            return Registered(model, int(which))
        # To MLflow, latest is the newest version, even one that was rolled back.
        if at and (not re.fullmatch(r"[\w-]{1,255}", which) or which.lower() == "latest"):
            raise InputError(
                f'After the @, "{name}" needs an alias, or staging, production or a version number.'
            )
        return Registered(model, which or PRODUCTION)
    if not is_bundle:
        raise InputError(
            f'"{name}" is not an agent. Name a model (leduc, leduc@staging, leduc@7), a baseline '
            f"(leduc:uniform), or a folder that holds {MANIFEST}."
        )
    return _checked(read_export(Path(name).expanduser(), name, trust))


def find_player(name: str, level: int | None = None) -> Player:
    found = parse_name(name)
    if isinstance(found, Player):
        return found.at_level(level)
    registry = open_registry(found.model)
    version, levels = resolve(registry, found, level)
    player = checked_player(registry, version)
    return replace(player, levels=levels or player.levels).at_level(level)


def resolve(
    registry: Registry, name: Registered, level: int | None, with_levels: bool = False
) -> tuple[Version, Levels | None]:
    """The version that plays at that level, and the levels if there is a use for them.

    A stage's easier levels stay with the ancestor on which they were measured, so that a promotion
    does not make them harder. Its top level is always its own version.
    """
    version = measured = registry.require(name.model, name.which)
    if level is None and not with_levels:
        return version, None
    if LEVELS not in version.tags and isinstance(name.which, str):
        measured = registry.version(name.model, LEVELS) or version
    levels = _levels_of(measured)
    if level is not None:
        level_of(levels, level, str(version))
    if not levels or level in (None, len(levels.levels)):
        return version, levels
    return measured if _descends(registry, version, measured) else version, levels


def _descends(registry: Registry, version: Version, ancestor: Version) -> bool:
    if (key := (version.origin, ancestor.origin)) not in _descent:
        reached: Version | None = version
        while reached and reached.number > ancestor.number:
            parent = reached.origin.parent
            reached = registry.version(version.model, parent) if parent else None
        _descent[key] = reached is not None and reached.number == ancestor.number
    return _descent[key]


def keep_levels(name: str, player: Player, levels: Levels) -> None:
    if isinstance(found := parse_name(name), Player):
        store_levels(Path(name).expanduser(), levels)
        return
    registry = open_registry(found.model)
    version = registry.require(found.model, player.version or 0)
    registry.tag(version, LEVELS, json.dumps(levels.stored()))
    with plain_errors():
        # It also keeps the version from `gc`.
        registry.client.set_registered_model_alias(version.model, LEVELS, str(version.number))


def _levels_of(version: Version) -> Levels | None:
    return read_levels(version.read_tags(LEVELS).get(""), str(version))


def find_players(*names: str) -> list[Player]:
    """A bot among them plays the game of the first that is none."""
    known = {name: find_player(name) for name in names if not _is_bot(name)}
    if not known:
        parse_name(names[0])
    recipe = next(iter(known.values())).recipe
    return [known.get(name) or _baseline(recipe, name, name) for name in names]


def find_weights(name: str) -> tuple[str, dict[str, Any], Arrays]:
    """An agent's label, recipe and weights. Its game is not run, and may have changed or gone."""
    if _is_bundle(name) and not (is_name(name) and _is_registered(name)):
        manifest, weights = read_verified(Path(name).expanduser(), name, None)
        return name, manifest.recipe, safetensors.numpy.load(weights)
    if _is_bot(name) or not isinstance(found := parse_name(name), Registered):
        raise InputError(f"{name} is scripted, and has no weights. To imitate it, set teacher.bot.")
    registry = open_registry(found.model)
    require_kept(version := registry.require(found.model, found.which))
    with registry.downloaded(version) as folder:
        manifest, weights = read_verified(folder, str(version), version.origin.sha256)
    return str(version), manifest.recipe, safetensors.numpy.load(weights)


def open_registry(model: str) -> Registry:
    if not registry_exists():
        raise InputError(no_such_model(model, []))
    return Registry()


def fetch_player(registry: Registry, version: Version) -> Player:
    """For a trainer, which has compared the game's rules before its first round."""
    return _player(registry, version).as_judged_in_training()


def checked_player(registry: Registry, version: Version) -> Player:
    return _checked(_player(registry, version))


def _player(registry: Registry, version: Version) -> Player:
    bundle = registry.fetch(version)
    evidence = version.evidence and {k: v for k, v in version.evidence.items() if k != "judges"}
    facts = {"source": str(version), "steps": version.origin.steps, "scores": version.scores}
    return Player(
        str(version),
        bundle.recipe,
        bundle.weights,
        version=version.number,
        playthroughs=bundle.playthroughs,
        facts=facts | {"evidence": evidence},
        levels=_levels_of(version),
    )


def _checked(player: Player) -> Player:
    require_same_rules(player.recipe, player.playthroughs, player.label)
    return player


def _is_registered(model: str) -> bool:
    return may_hold(model) and Registry().model(model) is not None


def _is_bundle(name: str) -> bool:
    return os.path.isfile(os.path.join(os.path.expanduser(name), MANIFEST))


def _is_bot(name: str) -> bool:
    if name.startswith(GTP):
        return True
    return bool(file_of(name)) and not (_BASELINE.fullmatch(name) or _is_bundle(name))


def _recipe_of(game: str) -> Recipe:
    """Of a built-in game, a game or a recipe that is named in full, or a model."""
    if names_a_game(game) or game.lower().endswith(".toml"):
        return load_recipe(game)
    games = GAMES.keys() & {*built_in(), *(name.partition("-")[0] for name in built_in())}
    if game not in games and is_name(game) and _is_registered(game):
        return find_player(f"{game}@{STAGING}").recipe
    if game in games or game in built_in():
        return recipe_of_game(game)
    raise InputError(f'There is no game or model "{game}". {suggest(game, games)}')


def _baseline(recipe: Recipe, name: str, label: str) -> Player:
    name = anchored(name, Path())
    find_opponent(recipe.make_game(), name)
    files = {path: text_of(path)} if (path := file_of(name)) else {}
    return Player(label, recipe, baseline=name, files=files)
