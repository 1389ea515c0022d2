"""Downloaded bundles, kept by their hash. It is bounded, and a fault costs only a download."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from sparring.bundles.bundle import MANIFEST, WEIGHTS, Bundle
from sparring.core.errors import SparringError
from sparring.infra.home import home, home_folder

MOST_BUNDLES, MOST_BYTES = 8, 1 << 30


def read(digest: str, own_files: Sequence[str] = ()) -> Bundle | None:
    if not digest.isalnum() or not (folder := _root() / digest).is_dir():
        return None
    try:
        bundle = Bundle.read(folder, digest, digest, own_files=own_files)
    except SparringError:
        shutil.rmtree(folder, ignore_errors=True)
        return None
    with contextlib.suppress(OSError):
        os.utime(folder)
    return bundle


def add(digest: str, checked: Path) -> None:
    with contextlib.suppress(OSError, SparringError):
        draft = Path(tempfile.mkdtemp(dir=home_folder(_root().name)))
        try:
            for name in (WEIGHTS, MANIFEST):
                shutil.copyfile(checked / name, draft / name)
            draft.rename(_root() / digest)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        _drop_least_recently_used()


def _drop_least_recently_used() -> None:
    size = 0
    for place, folder in enumerate(sorted(_root().iterdir(), key=os.path.getmtime, reverse=True)):
        size += sum(map(os.path.getsize, folder.iterdir()))
        if place >= MOST_BUNDLES or size > MOST_BYTES:
            shutil.rmtree(folder, ignore_errors=True)


def _root() -> Path:
    return home() / "cache"
