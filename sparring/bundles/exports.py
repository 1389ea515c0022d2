"""An export: a folder that holds all of an agent, with the user's own code that it needs."""

import contextlib
import dataclasses
import glob
import itertools
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from sparring.bundles.bundle import MANIFEST, WEIGHTS, Bundle, Untrusted, sha256
from sparring.bundles.levels import Levels, read_levels
from sparring.bundles.player import Player
from sparring.core.errors import InputError, SparringError
from sparring.core.formats import Format, Malformed
from sparring.core.own_files import TRUST, file_of, short_name
from sparring.games.opponents import GTP
from sparring.recipes.named_files import named_bots, named_classes

EXPORT_FORMAT = Format("export", 2, also_reads=(1,))
NOTE = "export.json"


@dataclass(frozen=True)
class Note:
    source: str
    version: int | None
    # The hash of each of its other files, by its path within the folder.
    files: dict[str, str] = field(default_factory=dict)
    # The version's steps, scores and evidence.
    facts: dict[str, Any] = field(default_factory=dict)
    levels: dict[str, Any] | None = None
    # The level that it plays at unless it is given another.
    level: int | None = None


def write_export(
    files: Mapping[str, bytes],
    note: Note,
    folder: Path,
    check: Callable[[Path], None] | None = None,
) -> None:
    """Makes `folder`, or replaces an earlier export in it. Any other content is left alone.
    `check` is given a draft, and may refuse it."""
    note = dataclasses.replace(note, files={name: sha256(data) for name, data in files.items()})
    files = {NOTE: _text(note), **files}
    with _naming_faults(folder):
        require_room(folder)
        earlier = {NOTE, MANIFEST, WEIGHTS, *_listed(folder)}
        if taken := [name for name in files if name not in earlier and (folder / name).exists()]:
            raise InputError(f"{folder / taken[0]} is in the way, and is not of the export there.")
        folder.mkdir(parents=True, exist_ok=True)
        # All is written before anything is replaced, so a full disk spoils no earlier export.
        draft = Path(tempfile.mkdtemp(prefix=".draft-", dir=folder))
        try:
            for name, data in files.items():
                (draft / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).write_bytes(data)
            if check:
                check(draft)
            for name in sorted(files, key=lambda name: name == MANIFEST):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (draft / name).replace(folder / name)
        finally:
            shutil.rmtree(draft)
        for name in earlier - files.keys():
            (folder / name).unlink(missing_ok=True)


def require_room(folder: Path) -> None:
    with _naming_faults(folder):
        if folder.exists() and any(folder.iterdir()) and not _is_export(folder):
            raise InputError(f"{folder} is not empty, and is not an earlier export. Name another.")


def read_export(folder: Path, label: str, trust: bool) -> Player:
    """A bare bundle's folder will do too."""
    note = _read_note(folder)

    def locate(recipe: dict[str, Any]) -> None:
        trusted = trust or os.environ.get(TRUST) == "1"
        for part, key in [*named_classes(recipe), *named_bots(recipe)]:
            if (path := file_of(part[key])) and path in note.files:
                part[key] = f"{folder.absolute() / path}{part[key][len(path) :]}"
        if not trusted:
            _refuse_carried_code(recipe, folder, label)
            judges = recipe.get("judges", {}).items()
            recipe["judges"] = {n: each for n, each in judges if f'"{GTP}' not in json.dumps(each)}
        for name, digest in note.files.items():
            if (
                trusted
                and name.startswith("code")
                and sha256((folder / name).read_bytes()) != digest
            ):
                raise SparringError(f"{label} is damaged: {name} does not match its hash.")

    bundle = Bundle.read(folder, label, locate=locate)
    return Player(
        label,
        bundle.recipe,
        bundle.weights,
        version=note.version,
        playthroughs=bundle.playthroughs,
        facts=note.facts,
        levels=read_levels(note.levels, label),
        level=note.level,
    )


def _refuse_carried_code(recipe: dict[str, Any], folder: Path, label: str) -> None:
    """A recipe can name it as a file, or as a module if Python's path leads into the folder."""
    names = [part[key] for part, key in [*named_classes(recipe), *named_bots(recipe)]]
    for name in [*names, str(recipe["game"].get("id", ""))]:
        paths = [Path(file)] if (file := file_of(name)) else []
        parts = name.partition(":")[0].split(".")
        for entry, depth in itertools.product(sys.path, range(1, len(parts) + 1)):
            module = Path(entry, *parts[:depth]).absolute()
            if parts[0] and (os.path.isdir(module) or glob.glob(f"{glob.escape(str(module))}.*")):
                paths.append(module / "__init__.py")
        # Its folders too, since one of them may be a link that leads out again.
        if any(_is_inside(each, folder) for path in paths for each in (path, *path.parents)):
            raise Untrusted(
                f"{label} carries Python code, {short_name(name).partition(':')[0]}, which loading "
                "would run. If you trust it, add --trust, or in Python trust=True."
            )


def store_levels(folder: Path, levels: Levels) -> None:
    note = dataclasses.replace(_read_note(folder), levels=levels.stored())
    with _naming_faults(folder):
        (draft := folder / f".draft-{NOTE}").write_bytes(_text(note))
        draft.replace(folder / NOTE)


def _text(note: Note) -> bytes:
    return json.dumps(EXPORT_FORMAT.stamp(asdict(note)), indent=2).encode()


def _read_note(folder: Path) -> Note:
    if not (folder / NOTE).exists():
        return Note(folder.name, None)
    try:
        return EXPORT_FORMAT.read(Note, (folder / NOTE).read_bytes(), folder)
    except (OSError, Malformed) as error:
        raise SparringError(f"{folder} is damaged: {NOTE} cannot be read.") from error


def _listed(folder: Path) -> list[str]:
    """The files of an earlier export that are as it wrote them."""
    with contextlib.suppress(SparringError):
        return [
            name
            for name, digest in _read_note(folder).files.items()
            if _is_inside(path := folder / name, folder)
            and path.is_file()
            and sha256(path.read_bytes()) == digest
        ]
    return []


def _is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def _is_export(folder: Path) -> bool:
    with contextlib.suppress(OSError, ValueError, TypeError, RecursionError):
        return set(json.loads((folder / NOTE).read_bytes())) >= {"format", "source", "version"}
    return False


@contextlib.contextmanager
def _naming_faults(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        cause = error.strerror if isinstance(error, OSError) else None
        raise InputError(f"{folder} cannot be written: {cause}." if cause else str(error)) from None
