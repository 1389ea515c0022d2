"""Where torch computes. It is imported only by work that needs it, since that takes seconds."""

import ctypes
import functools
import platform
import sys

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3


def pick_device(use_gpu: bool) -> str:
    if not use_gpu:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def steady_torch(threads: int = 1) -> None:
    """Sets torch up for steady, repeatable work, if it has been imported."""
    if torch := sys.modules.get("torch"):
        # Optimiser moments of idle units decay into denormals, which are very slow to compute on.
        # Threads inherit this when they start.
        torch.set_flush_denormal(True)
        # A second thread in each of two workers on two cores is sixteen times slower.
        if torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        _keep_freed_memory()


@functools.cache
def _keep_freed_memory() -> None:
    """glibc hands large tensors back to the system at once. Faulting their pages in again for the
    next update can take a third of its time."""
    if platform.libc_ver()[0] == "glibc":
        library = ctypes.CDLL(None)
        library.mallopt(_MMAP_THRESHOLD, 32 << 20)
        library.mallopt(_TRIM_THRESHOLD, 128 << 20)
