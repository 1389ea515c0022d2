"""What runs in a Ray actor: play, learning and judging. It imports neither Prefect nor MLflow."""

import dataclasses
import itertools
import math
import os
import socket
import time
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, Any, NamedTuple

from sparring.bundles.bundle import require_finite
from sparring.bundles.player import Player
from sparring.core.arrays import Array, Arrays
from sparring.core.devices import pick_device, steady_torch
from sparring.core.errors import Diverged, SparringError
from sparring.core.game import Drawable
from sparring.core.learner import Actor, Learner, Opponent, Weights
from sparring.core.records import Batch, RecordsDigest, count_steps, with_origin
from sparring.core.seeds import derive_seed
from sparring.infra.figures import new_figure, picture_bytes
from sparring.infra.store.base import Store
from sparring.judges.sampling import Chunk, EvaluationJob, Sampler
from sparring.recipes.recipe import Recipe
from sparring.registry.checkpoints import CheckpointWriter, read_checkpoint
from sparring.registry.datasets import Dataset, StoredGames
from sparring.registry.inbox import write_acting
from sparring.registry.versions import Origin

if TYPE_CHECKING:
    from sparring.infra.workers.rendezvous import Endpoint
    from sparring.learning.distributed import ProcessGroup

_WATCH_SECONDS = 0.5
# A new net has the work of so many rounds, at most, to catch up.
CATCH_UP_ROUNDS = 2


class Span(NamedTuple):
    """When a worker was busy, in seconds since the epoch."""

    start: float
    end: float
    # How long its inputs had been on their way while it was idle.
    handover: float = 0.0
    # The part of it that went on exchanging gradients and copying weights.
    exchange: float = 0.0
    # The processor time of a judge's chunk, which may have had to share its core.
    cpu: float = 0.0

    @property
    def seconds(self) -> float:
        return self.end - self.start


class Played(NamedTuple):
    batch: Batch
    span: Span


class Learned(NamedTuple):
    """The learner at the end of a round."""

    exported: Arrays
    tick: int
    steps: int
    records_sha256: str
    # The mean age, in ticks, of the weights that played the games which it took in.
    staleness: float
    # Rows trained on for each step played, if the learner says.
    reuse: float | None


class Worker:
    def __init__(self, use_gpu: bool) -> None:
        self._device = pick_device(use_gpu)
        self._sampler = Sampler(self._device)
        self._idle_since = 0.0

    def device(self) -> str:
        return self._device

    def node(self) -> str:
        import ray

        return str(ray.get_runtime_context().get_node_id())

    def host_without(self, store: Store, key: str) -> str | None:
        try:
            return socket.gethostname() if store.get(key) is None else None
        except SparringError as error:
            raise type(error)(f"On the cluster's host {socket.gethostname()}: {error}") from error

    def build_policies(self, job: EvaluationJob) -> None:
        self._sampler.prepare(job)

    def sample(self, job: EvaluationJob, chunk: Chunk) -> tuple[Array, Span]:
        start, cpu = time.time(), time.process_time()
        steady_torch()
        samples = self._sampler.sample(job, chunk)
        return samples, Span(start, time.time(), cpu=time.process_time() - cpu)

    def draw(self, player: Player) -> dict[str, bytes]:
        """PNG files by name, where the game draws its policies."""
        game = player.recipe.make_game()
        if not isinstance(game, Drawable):
            return {}
        figure = new_figure(11, 7.5)
        game.draw(player.policy(self._device), figure)
        return {f"{game.picture}.png": picture_bytes(figure, "png")}

    def import_torch(self) -> None:
        """It takes seconds, which are best spent while the actors do the same."""
        import torch  # noqa: F401

    def _span(self, inputs_made: float, start: float, exchange: float = 0.0) -> Span:
        handover = max(0.0, start - max(inputs_made, self._idle_since))
        self._idle_since = time.time()
        return Span(start, self._idle_since, handover, exchange)


class JudgeWorker(Worker):
    """Judges while a round plays, in the time that the other workers leave."""

    def __init__(self, use_gpu: bool) -> None:
        # No lower, since a version waits for it to be registered.
        os.nice(5)
        super().__init__(use_gpu)


class PlayWorker(Worker):
    """Holds nothing that a restart would lose."""

    def __init__(
        self, use_gpu: bool, index: int, recipe: Recipe, store: Store, dataset: Dataset | None
    ) -> None:
        super().__init__(use_gpu)
        self._index = index
        self._recipe = recipe
        self._store = store
        self._dataset = dataset
        self._actor: Actor | None = None
        self._phase = 0

    def prepare(self, phase: int) -> Actor:
        # Not in the constructor, where Ray would bury an error's message.
        if self._actor is None or phase != self._phase:
            algorithm, self._phase = self._recipe.in_phase(phase).make_algorithm(), phase
            if self._dataset:
                self._actor = StoredGames(self._store, self._dataset, algorithm.records)
            else:
                self._actor = algorithm.actor_on(self._device)
            steady_torch()
        return self._actor

    def ready(self) -> None:
        self.prepare(self._recipe.phase)

    def collect(
        self, weights: Weights, tick: int, steps: int, seed: int, league: tuple[Opponent, ...] = ()
    ) -> Played:
        start = time.time()
        teacher = self._recipe.teacher
        bot = teacher.bot if tick < teacher.ticks else ""
        weights = dataclasses.replace(weights, opponents=league, teacher=bot)
        batch = self.prepare(weights.phase).collect(weights, steps, seed)
        return Played(with_origin(batch, self._index, tick), self._span(weights.time, start))


class LearnWorker(Worker):
    _learner: Learner

    def __init__(self, use_gpu: bool, store: Store, threads: int) -> None:
        if threads > 1:
            # By default idle threads spin for milliseconds, on cores that other workers need.
            os.environ.setdefault("GOMP_SPINCOUNT", "10000")
        super().__init__(use_gpu)
        self._threads = threads
        self._store = store
        self._tick = self._steps = 0
        self._group: ProcessGroup | None = None
        # Ticks that were already sent must fail as well. A process group stays out of step.
        self._failure: Exception | None = None
        self.begin_round()

    def open_rendezvous(self, hosts: bool) -> "Endpoint | None":
        import ray

        from sparring.infra.workers.rendezvous import Rendezvous

        self._rendezvous = Rendezvous(ray.util.get_node_ip_address())
        return self._rendezvous.host(ray.get_runtime_context().get_temp_dir()) if hosts else None

    def join_group(self, endpoint: "Endpoint", rank: int, size: int, own_gpu: bool) -> None:
        # NCCL refuses learners that share a GPU.
        backend = "nccl" if own_gpu else "gloo"
        self._group = self._rendezvous.join(endpoint, rank, size, backend)

    def start(
        self,
        recipe: Recipe,
        origin: Origin | None,
        exported: Arrays | None,
        smaller: Recipe | None = None,
    ) -> bool:
        """Becomes the learner of `origin`, by its checkpoint or else from `exported`. If that had
        a `smaller` net, a new one catches up with it.

        False if the checkpoint is gone and `exported` was not given.
        """
        seed = derive_seed(recipe.seed, "learner")
        # Before torch starts any thread.
        steady_torch()
        self._learner = (smaller or recipe).make_algorithm().learner(seed, self._device)
        self._checkpoints = CheckpointWriter(self._store)
        self._failure = self._failure if self._group else None
        steady_torch()
        self._tick, self._steps = (origin.tick, origin.steps) if origin else (0, 0)
        self._phase = recipe.phase
        self.begin_round()
        if exported is not None:
            self._learner.adopt(exported, self._tick)
        elif origin is not None:
            state = read_checkpoint(self._store, origin.checkpoint, origin.checkpoint_sha256)
            if state is None:
                return False
            self._learner.load_state_dict(state)
        if smaller:
            self._grow(smaller, recipe, derive_seed(seed, "catch up", self._tick))
        if self._group:
            from sparring.learning.distributed import DataParallel

            assert isinstance(self._learner, DataParallel)
            self._learner.join(self._group)
        return True

    def _grow(self, smaller: Recipe, recipe: Recipe, seed: int) -> None:
        earlier, weights, seeds = self._learner, self.weights(), itertools.count(seed)
        actor, playing = smaller.make_algorithm().actor_on(self._device), recipe.self_play

        def play() -> Batch:
            return actor.collect(weights, playing.steps_per_tick, next(seeds))

        self._learner = recipe.make_algorithm().learner(seed, self._device)
        steady_torch(self._threads)
        self._learner.catch_up(earlier, play, CATCH_UP_ROUNDS * playing.ticks_per_round, seed)

    def weights(self) -> Weights:
        return Weights(self._tick, self._learner.weights(), time=time.time(), phase=self._phase)

    def update(self, seed: int, *played: Played) -> tuple[Weights, tuple[dict[str, float], Span]]:
        self.raise_if_failed()
        try:
            return self._update(seed, played)
        except Exception as error:
            # The process group is left as it is: under NCCL, ending it waits for the others.
            self._failure = error
            raise

    def raise_if_failed(self) -> None:
        if self._failure:
            raise self._failure

    def _update(
        self, seed: int, played: Sequence[Played]
    ) -> tuple[Weights, tuple[dict[str, float], Span]]:
        start = time.time()
        steady_torch(self._threads)
        batches = [each.batch for each in played]
        for batch in batches:
            self._digest.update(batch.records)
            self._steps += count_steps(batch.records)
            self._ages.append(self._tick - batch.weights_tick)
        losses = self._learner.update(batches, seed)
        when = f"at step {self._steps:,} (tick {self._tick:,})"
        for name, loss in losses.items():
            if not math.isfinite(loss):
                raise Diverged(f"{name} is {loss} {when}. A lower learning rate may help.")
        self._tick += 1
        copying = time.time()
        # Actors take the first learner's.
        weights = Weights(self._tick, {}) if self._group and self._group.rank else self.weights()
        require_finite(weights.arrays, when)
        exchange = time.time() - copying
        if self._group:
            exchange += self._group.seconds
            self._group.seconds = 0.0
        return weights, (losses, self._span(max(p.span.end for p in played), start, exchange))

    def finish_round(self) -> Learned:
        exported = self._learner.export()
        require_finite(exported, f"at step {self._steps:,}")
        ticks, steps = self._tick - self._first_tick, self._steps - self._first_step
        rows = self._learner.rows_per_tick()
        learned = Learned(
            exported=exported,
            tick=self._tick,
            steps=self._steps,
            records_sha256=self._digest.hexdigest(),
            staleness=fmean(self._ages),
            reuse=rows * ticks / steps if rows and steps else None,
        )
        self.begin_round()
        return learned

    def write_checkpoint(self, key: str) -> tuple[str, str]:
        """Gives its hash, and that of the weights which outside agents play with."""
        written = self._checkpoints.write(key, self._learner.state_dict())
        return written, write_acting(self._store, key, self.weights())

    def begin_round(self) -> None:
        self._digest = RecordsDigest()
        self._ages: list[int] = []
        self._first_tick = self._tick
        self._first_step = self._steps


def watch_learners(learners: list[Any]) -> None:
    """Raises the error of the first learner that fails or dies, for whom the others would wait.

    It is a task of its own, since the driver's calls queue behind ticks that will never come.
    """
    import ray

    asked = {each.raise_if_failed.remote(): each for each in learners}
    while True:
        time.sleep(_WATCH_SECONDS)
        for answer in ray.wait(list(asked), num_returns=len(asked), timeout=0)[0]:
            ray.get(answer)
            learner = asked.pop(answer)
            asked[learner.raise_if_failed.remote()] = learner
