"""Finds out what kind of instance it has been given, and reads it."""

import os
from pathlib import Path
from typing import Any

from sparring.errors import InputError
from sparring.solver.document import read_json, read_value
from sparring.solver.problem import Fault, Problem
from sparring.solver.table import read_table
from sparring.solver.tsplib import is_tsplib, read_tsplib
from sparring.text import decode

MAX_BYTES = 256 << 20


def read_problem(source: Any) -> Problem:
    """A path, or what a JSON file would hold."""
    is_path = isinstance(source, str | os.PathLike)
    try:
        return _read_file(Path(source).expanduser()) if is_path else read_value(source)
    except Fault as fault:
        raise InputError(f"{source if is_path else 'The instance'}{fault}") from None


def _read_file(path: Path) -> Problem:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise Fault(None, f"it is larger than {MAX_BYTES >> 20} MB, the limit for an instance.")
        text = decode(data).replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    except OSError as error:
        raise Fault(None, f"it cannot be read ({error.strerror}).") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise Fault(None, "it is not text. Save it as CSV, JSON or TSPLIB, uncompressed.")
    if not text.strip():
        raise Fault(None, "it is empty.")
    suffix = path.suffix.lower()
    if suffix == ".json" or (text.lstrip()[0] in "[{" and suffix != ".csv"):
        return read_json(text)
    return read_tsplib(text) if suffix in (".tsp", ".atsp") or is_tsplib(text) else read_table(text)
