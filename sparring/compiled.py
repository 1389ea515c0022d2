"""The decorator for numba kernels."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def _cache_folder() -> str:
    # numba notices a change to a kernel's own file, but not to the files of kernels it calls.
    package = Path(__file__).parent
    sources = (path.read_bytes() for path in sorted(package.rglob("*.py")))
    digest = hashlib.sha256(b"".join(text for text in sources if b"\n@compiled" in text))
    return str(Path(numba.config.CACHE_DIR or package / "__pycache__") / digest.hexdigest()[:16])


_CACHE_FOLDER = _cache_folder()


def compiled(function: Kernel) -> Kernel:
    """Compiles on first use and keeps the machine code on disk. Indexing is not checked."""
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        return cast(Kernel, numba.njit(cache=True, nogil=True, error_model="numpy")(function))
    finally:
        numba.config.CACHE_DIR = theirs
