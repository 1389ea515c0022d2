"""Where torch computes. It is imported only by work that needs it, since that takes seconds."""

import sys


def pick_device(use_gpu: bool) -> str:
    if not use_gpu:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


def steady_torch() -> None:
    """Sets torch up for steady, repeatable work, if it has been imported."""
    if torch := sys.modules.get("torch"):
        # A second thread in each of two workers on two cores is sixteen times slower.
        torch.set_num_threads(1)
        # Optimiser moments of idle units decay into denormals, which are very slow to compute on.
        torch.set_flush_denormal(True)
