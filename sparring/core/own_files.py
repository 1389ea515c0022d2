"""The user's own Python files, which a recipe names as `file.py:Class`."""

import ast
import contextlib
import hashlib
import os
import pkgutil
import re
import sys
import traceback
import types
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from sparring.core.errors import InputError
from sparring.core.text import Missing, Unreadable, read_text

MAX_BYTES = 1 << 20
# Set to 1, as `--trust` does, it lets the files that an export carries run.
TRUST = "SPARRING_TRUST_EXPORTS"
# By path. A file is read once, so that an edit does not change the game under a run.
_texts: dict[str, str] = {}
# Those whose files have been run, which this module put on the import path.
_folders: list[str] = []


def file_of(name: str) -> str | None:
    found = re.fullmatch(r"(.*?\.py):(\w+\(.*|[^:]*)", name, re.IGNORECASE | re.DOTALL)
    return found and found[1]


def split_arguments(name: str) -> tuple[str, list[Any], dict[str, Any]]:
    """`file.py:Class(4, deep=True)` as a name, and its arguments. They are literals, so nothing
    is run."""
    start = len(file_of(name) or "")
    if (opening := name.find("(", start)) < 0:
        return name, [], {}
    try:
        call = ast.parse(f"f{name[opening:]}", mode="eval").body
        if isinstance(call, ast.Call) and isinstance(call.func, ast.Name):
            named = {each.arg or "": ast.literal_eval(each.value) for each in call.keywords}
            if "" not in named:
                return name[:opening], list(map(ast.literal_eval, call.args)), named
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        pass
    raise InputError(
        f"The arguments of {short_name(name)} must be numbers, quoted text or lists, as in "
        "Class(depth=4, style='bold')."
    )


def anchored(name: str, folder: Path) -> str:
    """So that the name means the same file from anywhere."""
    if (path := file_of(name)) is None:
        return name
    return f"{(folder / Path(path).expanduser()).absolute()}{name[len(path) :]}"


def short_name(name: str) -> str:
    """Without the file's folder, which may change."""
    return name if (path := file_of(name)) is None else Path(path).name + name[len(path) :]


def relocated(name: str, named: Sequence[str] = ()) -> str:
    """A name from a stored recipe, with the file of that name that the user has `named` instead."""
    if (path := file_of(name)) is None or path in named:
        return name
    # A path that is not whole would run whatever is in the working folder.
    is_there = Path(path).is_absolute() and is_at_hand(path)
    moved = [] if is_there else os.environ.get("SPARRING_FILES", "").split(os.pathsep)
    for other in [*named, *moved]:
        if Path(other).name == Path(path).name:
            return anchored(other + name[len(path) :], Path())
    if not is_there:
        raise InputError(
            f"There is no file {path}. If it has moved, set SPARRING_FILES to its new path."
        )
    return name


def is_at_hand(path: str) -> bool:
    return path in _texts or os.path.isfile(path)


def text_of(path: str) -> str:
    if path not in _texts:
        try:
            _texts[path] = read_text(Path(path), MAX_BYTES, may_be_empty=True)
        except Missing:
            raise InputError(f"There is no file {path}.") from None
        except Unreadable as error:
            raise InputError(f"{path}: {error}.") from None
    return _texts[path]


def receive(texts: Mapping[str, str]) -> None:
    """Takes the files from the process that read them, which may be on another machine."""
    _texts.update(texts)


def module_of(path: str) -> types.ModuleType:
    text = text_of(path)
    name = f"_sparring_own_{_digest(text)}"
    # The same text elsewhere may have other modules and data beside it.
    if name in sys.modules and sys.modules[name].__file__ != path:
        name += _digest(path)
    if name in sys.modules:
        return sys.modules[name]
    module = sys.modules[name] = types.ModuleType(name)
    module.__file__ = path
    try:
        with _importing_beside(path):
            exec(compile(text, path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        del sys.modules[name]
        raise InputError(f"{Path(path).name} cannot be run. {describe(error)}") from error
    return module


def describe(error: BaseException) -> str:
    """The error, with the last line of the user's own files that it passed through."""
    kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
    return f"{kind}{error}{last_own_line(''.join(traceback.format_tb(error.__traceback__)))}"


def last_own_line(trace: str) -> str:
    """As " (file, line N)", or empty. It reads text, since that is how a worker's trace arrives."""
    frames = re.findall(r'^ *File "(.+)", line (\d+)', trace, re.MULTILINE)
    own = [(Path(path).name, line) for path, line in frames if path in _texts]
    return f" ({own[-1][0]}, line {own[-1][1]})" if own else ""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def _put_before_other_folders(folder: str) -> None:
    """Two games may each have a `rules.py`. The earlier one keeps what it has imported."""
    others = [each for each in _folders if each != folder]
    own = {each.name for each in pkgutil.iter_modules([folder])}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in own and any(lies_in(each, name, module) for each in others):
            del sys.modules[name]
    if folder not in sys.path:
        _folders.append(folder)
        sys.path.append(folder)
    sys.path.sort(key=lambda entry: entry in others)


def lies_in(folder: str | Path, name: str, module: object) -> bool:
    """Whether it was imported from there, and not from an environment or a checkout inside."""
    top = Path(folder) / name.partition(".")[0]
    path = Path(getattr(module, "__dict__", {}).get("__file__") or "")
    return top.name != "sparring" and (path.is_relative_to(top) or path == top.with_suffix(".py"))


@contextlib.contextmanager
def _importing_beside(path: str) -> Iterator[None]:
    """The file's folder comes after the libraries, so that it hides none. Meanwhile it comes
    before the working folder, which Python puts first in a notebook and with -c or -m."""
    _put_before_other_folders(str(Path(path).parent))
    here = [(at, entry) for at, entry in enumerate(sys.path) if entry in ("", os.getcwd())]
    for _, entry in here:
        sys.path.remove(entry)
        sys.path.append(entry)
    try:
        yield
    finally:
        for _, entry in here:
            with contextlib.suppress(ValueError):
                sys.path.remove(entry)
        for at, entry in here:
            sys.path.insert(at, entry)
