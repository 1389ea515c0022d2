"""The decorators for numba kernels."""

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
    kernels = (text for text in sources if b"\nfrom sparring.compiled import" in text)
    digest = hashlib.sha256(b"".join(kernels))
    return str(Path(numba.config.CACHE_DIR or package / "__pycache__") / digest.hexdigest()[:16])


_CACHE_FOLDER = _cache_folder()


def compiled(function: Kernel) -> Kernel:
    """Compiles on first use and keeps the machine code on disk. Indexing is not checked."""
    return _kernel(function)


def inlined(function: Kernel) -> Kernel:
    """For the parts of a kernel's inner loop, where passing arrays costs more than the work."""
    return _kernel(function, forceinline=True)


def reordered(function: Kernel) -> Kernel:
    """Sums of floats may be taken in any order, which lets them be vectorised."""
    return _kernel(function, fastmath={"reassoc", "contract", "nsz"})


def _kernel(function: Kernel, **options: Any) -> Kernel:
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    try:
        jit = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
        return cast(Kernel, jit(function))
    finally:
        numba.config.CACHE_DIR = theirs
