"""Collectors on Ray workers, for programs of the user's own."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np
import ray

from sparring.core.arrays import Arrays
from sparring.core.devices import steady_torch
from sparring.core.errors import InputError
from sparring.core.seeds import derive_seed
from sparring.core.state import State
from sparring.infra.services.ray_cluster import ray_cluster
from sparring.infra.workers.placement import Demand, place
from sparring.infra.workers.pool import Pool
from sparring.learning.collector import Collector, StepPolicy


class _Worker:
    def start(self, make: Callable[[], State], policy: Any, steps: int, seed: int) -> None:
        self._collector = Collector(make(), policy, steps, seed)

    def collect(self, policy: StepPolicy, version: int) -> Arrays:
        steady_torch()
        self._collector.policy = policy
        batch = self._collector.collect()
        return batch | {"version": np.full(batch["reward"].shape, version)}


def _end(worker: Any) -> None:
    # Any call of Ray's would start a new one, with its default settings, if ours has ended.
    if ray.is_initialized():
        ray.kill(worker)


class RayCollector:
    """Each worker runs a `Collector` on its own `make()`. A batch's column `version` counts the
    calls of `update` that its policy had seen.

    Synchronous, a batch joins those of all workers, played by the newest policy. Asynchronous,
    each worker plays one batch ahead, and the first that is ready is given.
    """

    def __init__(
        self,
        make: Callable[[], State],
        policy: StepPolicy,
        steps: int,
        *,
        workers: int = 2,
        asynchronous: bool = False,
        seed: int = 0,
    ) -> None:
        if workers < 1:
            raise InputError(f"workers must be at least 1, not {workers}.")
        self._asynchronous = asynchronous
        self._version = -1
        self._running: dict[Any, Any] = {}
        with contextlib.ExitStack() as stack:
            stack.enter_context(ray_cluster())
            remote: Any = ray.remote(num_cpus=place(Demand(workers)).actor["num_cpus"])(_Worker)
            self._pool = Pool([remote.remote() for _ in range(workers)], [])
            for worker in self._pool.actors:
                stack.callback(_end, worker)
            self.update(policy)
            starts = [
                worker.start.remote(make, self._policy, steps, derive_seed(seed, index))
                for index, worker in enumerate(self._pool.actors)
            ]
            self._pool.await_start(starts)
            self._stack = stack.pop_all()

    def update(self, policy: StepPolicy) -> None:
        """Takes a copy of the policy as it is now, for batches that are begun from now on."""
        self._require_open()
        self._policy = ray.put(policy)
        self._version = self._version + 1

    def collect(self) -> Arrays:
        self._require_open()
        self._set_to_work()
        ready = list(self._running)
        if self._asynchronous:
            ready = ray.wait(ready)[0]
        batches = self._pool.fetch(ready)
        for done in ready:
            del self._running[done]
        if self._asynchronous:
            self._set_to_work()
        return {name: np.concatenate([each[name] for each in batches]) for name in batches[0]}

    def close(self) -> None:
        """Ends the workers, and Ray too if it was started here."""
        self._pool.cancelled.set()
        self._stack.close()

    def __iter__(self) -> Iterator[Arrays]:
        while True:
            yield self.collect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_open(self) -> None:
        if self._pool.cancelled.is_set() or not ray.is_initialized():
            raise InputError("This collector is closed, or the one that started its Ray is.")

    def _set_to_work(self) -> None:
        for worker in self._pool.actors:
            if not any(worker is busy for busy in self._running.values()):
                self._running[worker.collect.remote(self._policy, self._version)] = worker
