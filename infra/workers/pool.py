"""One pool of Ray workers that plays, learns and judges, and lives for a whole run."""

import contextlib
import logging
import threading
import time
import uuid
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sparring.core.arrays import Array
from sparring.core.audits import BadRecords
from sparring.core.errors import Cancelled, Diverged, InputError, SparringError
from sparring.core.own_files import last_own_line
from sparring.infra import progress
from sparring.infra.defaults import ray_address
from sparring.infra.services.ray_cluster import ray_cluster
from sparring.infra.store.base import Store
from sparring.infra.workers.placement import Demand, demand_of, device_of, no_gpu, place
from sparring.infra.workers.recorder import RecordWorker
from sparring.infra.workers.worker import (
    JudgeWorker,
    LearnWorker,
    PlayWorker,
    Span,
    Worker,
    watch_learners,
)
from sparring.judges.sampling import Chunk, EvaluationJob
from sparring.recipes.recipe import Recipe
from sparring.registry.datasets import Dataset

logger = logging.getLogger(__name__)

_RESTARTS = 3
_START_SECONDS = 300
_POLL_SECONDS = 0.25
# How long a lost host has to come back, where the others have no room for its workers.
_LOST_HOST_SECONDS = 15
# Each worker has its next chunk waiting, and no more, so that none is left idle at the end.
_CHUNKS_IN_FLIGHT = 2


class Pool:
    def __init__(self, actors: list[Any], learners: list[Any], cpus: float = 0) -> None:
        self.actors = actors
        self.learners = learners
        self.workers = [*actors, *learners]
        self.recorders: list[Any] = []
        # While a round is `playing`, only these judge, since the others' calls are run in order.
        self.judges: list[Any] = []
        self.playing = threading.Event()
        # Of each learner.
        self.threads = 1
        self.cancelled = threading.Event()
        self._judged_seconds = 0.0
        self._spans: list[Span] = []
        self._cpus = cpus
        self._capacity_seen = time.monotonic()
        # With several learners: a task that ends only with the error of one of them.
        self.watchdog: Any = None

    def fetch(self, refs: Sequence[Any]) -> list[Any]:
        """Waits for results, and raises a worker's error as one that a user can read."""
        started = time.monotonic()
        while not self.cancelled.is_set():
            results = _results(refs, _POLL_SECONDS)
            if results is not None:
                return results
            if self.watchdog:
                _results([self.watchdog], 0)
            self._require_capacity(started)
        raise Cancelled("The run was stopped.")

    def await_start(self, first_calls: list[Any]) -> None:
        count, deadline, ready = len(first_calls), time.monotonic() + _START_SECONDS, list[Any]()
        # In short waits, as a signal does not end one.
        while len(ready) < count and time.monotonic() < deadline:
            ready = _ready(first_calls, count, _POLL_SECONDS)
        if len(ready) < count:
            raise SparringError(
                f"Only {len(ready)} of {count} Ray workers started in {_START_SECONDS} s. "
                "Is other work holding the CPUs or GPUs that they ask for?"
            )
        self.fetch(first_calls)

    def _require_capacity(self, waiting_since: float) -> None:
        """Ray would wait for ever to restart an actor."""
        if time.monotonic() - waiting_since < 1:
            return
        cpus = ray.cluster_resources().get("CPU", 0)
        if cpus >= self._cpus:
            self._capacity_seen = time.monotonic()
        elif time.monotonic() - max(self._capacity_seen, waiting_since) > _LOST_HOST_SECONDS:
            raise SparringError(
                f"A Ray worker died with its host. The run needs {self._cpus:g} CPUs, and the "
                f"cluster has {cpus:g} left."
            )

    def prepare(self, job: EvaluationJob) -> None:
        shared = ray.put(job)
        self.fetch([worker.build_policies.remote(shared) for worker in self.workers])

    def free_workers(self) -> list[Any]:
        return self.judges if self.judges and self.playing.is_set() else self.workers

    def judging_clock(self) -> float:
        """The seconds that all sampling so far would have taken with no round beside it."""
        return self._judged_seconds

    def sample(self, job: EvaluationJob, chunks: Sequence[Chunk], label: str) -> Array:
        shared = ray.put(job)
        waiting = deque(enumerate(chunks))
        running: dict[Any, tuple[int, Any]] = {}
        samples: dict[int, Array] = {}
        cpu = [0.0]
        started = answered = time.monotonic()
        beside_play = self.playing.is_set()
        while (waiting or running) and not self.cancelled.is_set():
            self._require_capacity(answered)
            load = Counter(id(worker) for _, worker in running.values())
            # A judge gets no chunk in advance, as the round may end and free the others.
            for place_in_line in range(1 if self.playing.is_set() else _CHUNKS_IN_FLIGHT):
                for worker in self.free_workers():
                    if waiting and load[id(worker)] <= place_in_line:
                        index, chunk = waiting.popleft()
                        running[worker.sample.remote(shared, chunk)] = index, worker
            if not self.playing.is_set():
                progress.show(label, len(samples), len(chunks))
            for done in _ready(list(running), 1, _POLL_SECONDS):
                index, _ = running.pop(done)
                samples[index], span = self.fetch([done])[0]
                self.note_busy([span])
                cpu.append(span.cpu)
                answered = time.monotonic()
        alone = max(*cpu, sum(cpu) / max(1, self._cpus))
        self._judged_seconds += alone if beside_play else time.monotonic() - started
        if len(samples) < len(chunks):
            raise Cancelled("The run was stopped.")
        return np.concatenate([samples[index] for index in range(len(chunks))])

    def record_columns(self) -> Any:
        """The schema of what the actors play."""
        played = self.actors[0].collect.remote(self.learners[0].weights.remote(), 0, 1, 0)
        return self.fetch([played])[0].batch.records.schema

    def note_busy(self, spans: Iterable[Span]) -> None:
        self._spans.extend(spans)

    def take_busy_seconds(self) -> float:
        """The time since the last call in which some worker played, learned or judged."""
        spans = sorted(self._spans)
        self._spans = []
        total = reached = 0.0
        for start, end, *_ in spans:
            total += max(0.0, end - max(start, reached))
            reached = max(reached, end)
        return total


@contextlib.contextmanager
def training_pool(
    recipe: Recipe,
    store: Store,
    dataset: Dataset | None,
    meanwhile: Callable[[], None],
    learns: bool = True,
    overlaps: bool = False,
) -> Iterator[Pool]:
    """With `overlaps`, it has workers that judge while the others play."""
    progress.show("starting Ray")
    with ray_cluster():
        count = recipe.compute.learners if learns else 1
        algorithm = recipe.make_algorithm()
        plan = place(demand_of(recipe, count), device_of(recipe))
        player = _remote(PlayWorker, plan.actor, _RESTARTS)
        actors = [
            player.remote("num_gpus" in plan.actor, index, recipe, store, dataset)
            for index in range(plan.actors)
        ]
        # A restarted learner would have lost its state, so its death ends the run.
        learner = _remote(LearnWorker, plan.learner, 0)
        learners = [
            learner.remote("num_gpus" in plan.learner, store, plan.threads) for _ in range(count)
        ]
        pool = Pool(actors, learners, plan.cpus(count))
        pool.threads = plan.threads
        ready: list[Any] = []

        def warm_up() -> None:
            ready.extend(actor.ready.remote() for actor in actors)
            node = learners[0].node.remote()
            if algorithm.uses_gpu:
                ready.extend(each.import_torch.remote() for each in learners)
            meanwhile()
            pool.await_start([node])
            # Beside the learner, they see its store, and the games have to travel only once.
            beside = NodeAffinitySchedulingStrategy(pool.fetch([node])[0], soft=False)
            recorder = _remote(RecordWorker, {"num_cpus": 0, "scheduling_strategy": beside}, 0)
            for _ in range(plan.recorders):
                pool.recorders.append(recorder.remote(recipe, store, plan.actors))
                pool.recorders[-1].ready.remote()

        with _running(pool, warm_up):
            devices = pool.fetch([each.device.remote() for each in learners])
            if recipe.compute.device == "cuda" and set(devices) != {"cuda"}:
                raise no_gpu("torch can use no GPU on a learner's host")
            if ray_address() or len(ray.nodes()) > 1:
                _require_shared(store, pool, pool.workers if dataset else learners)
            if count > 1:
                own_gpus = plan.learner.get("num_gpus") == 1 and set(devices) == {"cuda"}
                _form_process_group(pool, own_gpus)
            pool.fetch(ready)
            judge = _remote(JudgeWorker, plan.actor | {"num_cpus": 0}, _RESTARTS)
            for _ in range(plan.judges if overlaps else 0):
                pool.judges.append(judge.remote("num_gpus" in plan.actor))
                if algorithm.uses_gpu:
                    pool.judges[-1].import_torch.remote()
            yield pool


@contextlib.contextmanager
def judging_pool(actors: int, device: str) -> Iterator[Pool]:
    with ray_cluster():
        plan = place(Demand(actors), device)
        judge = _remote(Worker, plan.actor, _RESTARTS)
        workers = [judge.remote("num_gpus" in plan.actor) for _ in range(plan.actors)]
        with _running(Pool(workers, [], plan.cpus(0))) as pool:
            devices = pool.fetch([each.device.remote() for each in workers])
            if device == "cuda" and set(devices) != {"cuda"}:
                raise no_gpu("torch can use no GPU on a worker's host")
            yield pool


def _form_process_group(pool: Pool, own_gpus: bool) -> None:
    ranked = list(enumerate(pool.learners))
    size = len(ranked)
    endpoint = pool.fetch([each.open_rendezvous.remote(rank == 0) for rank, each in ranked])[0]
    pool.fetch([each.join_group.remote(endpoint, rank, size, own_gpus) for rank, each in ranked])
    pool.watchdog = ray.remote(num_cpus=0)(watch_learners).remote(pool.learners)


def _require_shared(store: Store, pool: Pool, users: list[Any]) -> None:
    """Otherwise checkpoints would be left on whichever host the learner happened to be."""
    probe = f"probes/{uuid.uuid4().hex}"
    key = f"{probe}/here"
    store.put(key, b"")
    try:
        hosts = pool.fetch([worker.host_without.remote(store, key) for worker in users])
    finally:
        store.delete(probe)
    host = next(filter(None, hosts), None)
    if host:
        raise InputError(
            f"The cluster's host {host} does not see the store {store.address('models')}. "
            "Set SPARRING_STORE to s3://BUCKET, or to a folder that every host has mounted."
        )


def _remote(kind: type, resources: dict[str, Any], restarts: int) -> Any:
    # A few retries would be used up before Ray has noticed that a host is lost.
    retries = -1 if restarts else 0
    options: dict[str, Any] = {"max_restarts": restarts, "max_task_retries": retries, **resources}
    return ray.remote(**options)(kind)


@contextlib.contextmanager
def _running(pool: Pool, meanwhile: Callable[[], None] = lambda: None) -> Iterator[Pool]:
    try:
        started = [worker.device.remote() for worker in pool.workers]
        meanwhile()
        pool.await_start(started)
        yield pool
    finally:
        pool.cancelled.set()
        if pool.watchdog:
            ray.cancel(pool.watchdog, force=True)
        for worker in [*pool.workers, *pool.recorders, *pool.judges]:
            ray.kill(worker)


@contextlib.contextmanager
def _signals_unwrapped() -> Iterator[None]:
    """While Ray waits, what a signal's handler raises comes out as the cause of a SystemError."""
    try:
        yield
    except SystemError as error:
        if error.__cause__ is None:
            raise
        raise error.__cause__ from None


@_signals_unwrapped()
def _ready(refs: list[Any], count: int, seconds: float) -> list[Any]:
    return list(ray.wait(refs, num_returns=count, timeout=seconds)[0])


@_signals_unwrapped()
def _results(refs: Sequence[Any], seconds: float) -> list[Any] | None:
    try:
        return list(ray.get(list(refs), timeout=seconds))
    except ray.exceptions.GetTimeoutError:
        return None
    except ray.exceptions.RayError as error:
        raise _readable(error) from error


def _readable(error: BaseException) -> SparringError:
    logger.error("A worker failed", exc_info=error)
    # Ray puts the worker's traceback in the message.
    trace = str(error)
    while isinstance(error, ray.exceptions.RayTaskError):
        error = error.cause
    if isinstance(error, BadRecords):
        return error
    if isinstance(error, SparringError):
        kinds = (InputError, Diverged, SparringError)
        return next(kind for kind in kinds if isinstance(error, kind))(str(error))
    if isinstance(error, ray.exceptions.UnserializableException):
        return SparringError(f"A worker failed with {str(error).strip().splitlines()[-1]}")
    if isinstance(error, ray.exceptions.RayError):
        cause = " ".join(str(error).split())[:600]
        return SparringError(f"A Ray worker died and could not be replaced. {cause}")
    return SparringError(
        f"A worker failed with {type(error).__name__}: {error}{last_own_line(trace)}"
    )
