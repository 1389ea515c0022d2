"""The user's own files that an export carries, and the check that they are enough."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.own_files import file_of, lies_in, text_of
from sparring.recipes.named_files import named_bots, named_classes
from sparring.recipes.recipe import Recipe

MAX_BYTES = 64 << 20
_TRIAL = "import sparring, sys; sparring.load(sys.argv[1], trust=True)"


def carried_files(recipe: Recipe, extra: Sequence[str]) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The recipe's table with paths within the export, and the files by those paths. With each
    file go the modules beside it that have been imported, and those of `extra` that lie there."""
    own, table = recipe.own_files(), recipe.to_table()
    parents = dict.fromkeys(Path(path).parent for path in own)
    folders = {parent: f"code-{n}" if n > 1 else "code" for n, parent in enumerate(parents, 1)}
    files = {}
    for path in [*_imported_from(list(folders)), *(Path(each).absolute() for each in extra)]:
        if not (parent := next((each for each in folders if path.is_relative_to(each)), None)):
            raise InputError(f"{path} is not in the folder of a file that the recipe names.")
        if not path.is_file() or path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is not a file of at most {MAX_BYTES >> 20} MB.")
        inside = path.resolve().name if ".." in path.parts else path.relative_to(parent).as_posix()
        files[f"{folders[parent]}/{inside}"] = path.read_bytes()
    for part, key in [*named_classes(table), *named_bots(table)]:
        if name := file_of(part[key]):
            inside = f"{folders.get(Path(name).parent, 'code')}/{Path(name).name}"
            part[key] = inside + part[key][len(name) :]
            if name in own:
                files[inside] = text_of(name).encode()
    return table, files


def require_standalone(draft: Path) -> None:
    """Loads it in another process, whose working folder holds nothing else."""
    done = subprocess.run(
        [sys.executable, "-P", "-B", "-c", _TRIAL, "."],
        cwd=draft,
        capture_output=True,
        env=os.environ | {"SPARRING_FILES": ""},
    )
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].partition(": ")[2]
        raise InputError(
            f"The export would not load on its own: {cause} Name each data file that the game "
            "reads with --include, and find it from __file__."
        )


def _imported_from(folders: list[Path]) -> list[Path]:
    return [
        Path(vars(module)["__file__"])
        for name, module in list(sys.modules.items())
        if any(lies_in(folder, name, module) for folder in folders)
    ]
