"""A bundle is all that is needed to serve a version: its weights, its recipe and their hashes."""

import contextlib
import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from sparring.bundles.playthroughs import Playthroughs, read_playthroughs
from sparring.core.arrays import Arrays
from sparring.core.errors import Diverged, InputError, SparringError
from sparring.core.formats import Format, Malformed
from sparring.core.own_files import relocated
from sparring.recipes.named_files import named_bots, named_classes
from sparring.recipes.recipe import Recipe

BUNDLE_FORMAT = Format("bundle", 1)
MANIFEST, WEIGHTS = "bundle.json", "weights.safetensors"


class Untrusted(InputError):
    """An export carries code, and the user has not said that they trust it."""


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def require_finite(arrays: Arrays, when: str) -> None:
    for name, array in arrays.items():
        if not np.isfinite(array).all():
            raise Diverged(f"The weights ({name}) are not finite {when}.")


def to_safetensors(arrays: Arrays) -> bytes:
    # safetensors writes an array's memory as it lies, whatever its strides.
    return safetensors.numpy.save({k: np.asarray(v, order="C") for k, v in arrays.items()})


@dataclass(frozen=True)
class Manifest:
    rules_version: Any
    weights_sha256: str
    recipe: dict[str, Any]
    playthroughs: dict[str, Any] | None = None


@dataclass(frozen=True)
class Bundle:
    recipe: Recipe
    weights: Arrays
    # Of a game of the user's own, from when the version was made.
    playthroughs: Playthroughs | None = None

    @cached_property
    def files(self) -> dict[str, bytes]:
        return self.files_with(self.recipe.to_table())

    def files_with(self, recipe: dict[str, Any]) -> dict[str, bytes]:
        """An export's recipe names the user's files by other paths."""
        weights = to_safetensors(self.weights)
        manifest = {
            "rules_version": self.recipe.make_game().rules_version,
            "weights_sha256": sha256(weights),
            "recipe": recipe,
        }
        if self.playthroughs:
            manifest["playthroughs"] = self.playthroughs
        text = json.dumps(BUNDLE_FORMAT.stamp(manifest), indent=2)
        return {WEIGHTS: weights, MANIFEST: text.encode()}

    @property
    def digest(self) -> str:
        """The manifest's hash, which covers the weights through the hash that it holds."""
        return sha256(self.files[MANIFEST])

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, data in self.files.items():
            (folder / name).write_bytes(data)

    @classmethod
    def read(
        cls,
        folder: Path,
        label: str,
        digest: str | None = None,
        locate: Callable[[dict[str, Any]], None] | None = None,
        own_files: Sequence[str] = (),
    ) -> "Bundle":
        """`label` names it in errors. `digest` is what the registry says that it must be. `locate`
        may change the recipe's table before anything that it names is run. `own_files` take the
        place of the recipe's files of the same names."""
        manifest, weights = read_verified(folder, label, digest)
        with _naming_faults(label):
            if locate:
                locate(manifest.recipe)
            for part, key in named_classes(manifest.recipe):
                part[key] = relocated(part[key], own_files)
            for part, key in named_bots(manifest.recipe):
                # A model plays on without the bots that it was trained or judged with.
                with contextlib.suppress(InputError):
                    part[key] = relocated(part[key], own_files)
            recipe = Recipe.from_table(manifest.recipe)
            game = recipe.make_game()
            if manifest.rules_version != game.rules_version:
                raise SparringError(
                    f"{label} was trained under version {manifest.rules_version} of the rules "
                    f"of {game.name}, and these are version {game.rules_version}."
                )
            playthroughs = read_playthroughs(vars(manifest), label)
            return cls(recipe, safetensors.numpy.load(weights), playthroughs)


def read_verified(folder: Path, label: str, digest: str | None) -> tuple[Manifest, bytes]:
    """A bundle's manifest and weights, if they match their hashes. Nothing that its recipe names
    is run."""
    with _naming_faults(label):
        text = (folder / MANIFEST).read_bytes()
        if digest is not None and sha256(text) != digest:
            raise SparringError(f"{label} is damaged: {MANIFEST} does not match its hash.")
        manifest = BUNDLE_FORMAT.read(Manifest, text, label)
        weights = (folder / WEIGHTS).read_bytes()
        if sha256(weights) != manifest.weights_sha256:
            raise SparringError(f"{label} is damaged: {WEIGHTS} does not match its hash.")
        return manifest, weights


@contextlib.contextmanager
def _naming_faults(label: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        missing = Path(error.filename).name
        raise SparringError(f"{label} cannot be read: {missing} is missing.") from error
    except OSError as error:
        raise SparringError(f"{label} cannot be read: {error}.") from error
    except Untrusted:
        raise
    except InputError as error:
        raise SparringError(f"{label} cannot be opened. {error}") from error
    except safetensors.SafetensorError as error:
        raise SparringError(f"{label} is damaged: {error}.") from error
    except (Malformed, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SparringError(f"{label} is damaged: {MANIFEST} is not a manifest.") from error
