"""From an agent's name to the player that it means."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.numpy

from sparring.bundles.bundle import MANIFEST, Bundle, read_verified
from sparring.bundles.exports import exported_version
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
from sparring.registry.connection import may_hold, registry_exists
from sparring.registry.models import Registry, no_such_model, require_kept
from sparring.registry.names import PRODUCTION, STAGING, is_name
from sparring.registry.versions import Version

_ARGUMENTS = r"(\([^()]*(\([^()]*\)[^()]*)*\))?"
# A library's game, a class, a recipe's file or a name, and then who plays it.
_BASELINE = re.compile(
    rf"(?P<game>(gymnasium|openspiel|pettingzoo):[^:(]+{_ARGUMENTS}|[^:]+\.py:\w+{_ARGUMENTS}"
    r"|[^:]+\.toml|[\w.-]+(?<!\.py)):(?P<baseline>.*)",
    re.IGNORECASE | re.DOTALL,
)


@dataclass(frozen=True)
class Registered:
    model: str
    which: str | int


def parse_name(name: str) -> Registered | Player:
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
        if at and which not in (STAGING, PRODUCTION):
            raise InputError(f'"{name}" needs staging, production or a version number after the @.')
        return Registered(model, which or PRODUCTION)
    if not is_bundle:
        raise InputError(
            f'"{name}" is not an agent. Name a model (leduc, leduc@staging, leduc@7), a baseline '
            f"(leduc:uniform), or a folder that holds {MANIFEST}."
        )
    folder = Path(name).expanduser()
    return _checked(_player(name, Bundle.read(folder, name), exported_version(folder)))


def find_player(name: str) -> Player:
    found = parse_name(name)
    if isinstance(found, Player):
        return found
    registry = open_registry(found.model)
    return checked_player(registry, registry.require(found.model, found.which))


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
    return _player(str(version), registry.fetch(version), version.number).as_judged_in_training()


def checked_player(registry: Registry, version: Version) -> Player:
    return _checked(_player(str(version), registry.fetch(version), version.number))


def _player(label: str, bundle: Bundle, version: int | None) -> Player:
    return Player(label, bundle.recipe, bundle.weights, "", version, bundle.playthroughs)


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
