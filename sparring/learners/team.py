"""Learners that split each batch between them, and average their gradients.

All take in the same games with the same seeds, so they hold the same buffers and draw the same
batches. So any one's checkpoint is that of all, and their number may change between runs.
"""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, distributed

from sparring.errors import SparringError
from sparring.interfaces import Array
from sparring.learners.transfer import to_device

# Unlike processors round differently, which would let the copies of the weights drift apart.
_ALIGN_EVERY = 64
_FAILURE = "sparring.failure"


class Portion(NamedTuple):
    rows: slice
    # Of the whole batch's loss. The shares of all learners sum to 1.
    share: float


class Team:
    """Of more than one, it needs torch.distributed's default group."""

    def __init__(self, rank: int = 0, size: int = 1, store: Any = None) -> None:
        self.rank, self.size, self._store = rank, size, store
        # Spent in exchanges, and in waiting there for the slowest.
        self.seconds = 0.0

    def portion(self, count: int) -> Portion:
        """This learner's. A batch that is too small to split is worked through by all."""
        if count < self.size:
            return Portion(slice(0, count), 1 / self.size)
        start, stop = (count * edge // self.size for edge in (self.rank, self.rank + 1))
        return Portion(slice(start, stop), (stop - start) / count)

    def average(self, gradient: Tensor, share: float) -> None:
        self.start_averaging(gradient, share)()

    def start_averaging(self, gradient: Tensor, share: float) -> Callable[[], None]:
        """Gives a function that waits for the result. Other work can be done until then."""
        if self.size == 1:
            return lambda: None
        with self._exchanging(None):
            work = distributed.all_reduce(gradient.mul_(share), async_op=True)

        def finish() -> None:
            with self._exchanging(gradient):
                work.wait()

        return finish

    def align(self, weights: Tensor, updates: int) -> None:
        if self.size > 1 and updates % _ALIGN_EVERY == 0:
            with self._exchanging(weights):
                distributed.broadcast(weights, 0)

    def gather(self, own: Array, count: int, device: str) -> Array:
        """The values [count] of a whole batch, from those of each learner's portion."""
        if self.size == 1:
            return own
        whole, part = np.zeros(count, np.float32), self.portion(count)
        whole[part.rows] = own
        shared = to_device(whole, torch.device(device))
        self.average(shared, part.share if count < self.size else 1.0)
        return np.asarray(shared.cpu().numpy())

    def abandon(self, error: Exception) -> None:
        """Tells the others why, who would else wait for this learner until their time ran out."""
        if self.size > 1 and distributed.is_initialized():
            with contextlib.suppress(RuntimeError):
                self._store.compare_set(_FAILURE, "", f"{type(error).__name__}: {error}")
            distributed.destroy_process_group()

    def _why_alone(self, error: RuntimeError) -> str:
        with contextlib.suppress(RuntimeError):
            if self._store is not None and self._store.check([_FAILURE]):
                return f"A learner failed with {self._store.get(_FAILURE).decode()}"
        cause = str(error).partition("\n")[0][:300]
        return f"Another learner has died, or is cut off. {cause}"

    @contextlib.contextmanager
    def _exchanging(self, tensor: Tensor | None) -> Iterator[None]:
        # A GPU's work is only queued, so without waiting it would be timed as something else.
        wait = torch.cuda.synchronize if tensor is not None and tensor.is_cuda else lambda: None
        wait()
        started = time.monotonic()
        try:
            yield
            wait()
        except RuntimeError as error:
            raise SparringError(self._why_alone(error)) from error
        self.seconds += time.monotonic() - started
