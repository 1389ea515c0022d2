"""One round, and the streams by which its concurrent tasks feed each other."""

import contextlib
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from typing import Any, Generic, NamedTuple, Self, TypeVar

from prefect.futures import PrefectFuture

from sparring.core.audits import BadRecords
from sparring.core.errors import Diverged, SparringError
from sparring.core.formats import Format
from sparring.core.seeds import derive_seed
from sparring.infra.store.base import Store
from sparring.infra.workers.pool import Pool
from sparring.infra.workers.worker import Learned, Span
from sparring.recipes.recipe import Recipe
from sparring.registry.datasets import Shard
from sparring.registry.versions import Version
from sparring.runs.intake import Intake

T = TypeVar("T")

SET_ASIDE_FORMAT = Format("set-aside", 1)
# Calls are sent this far ahead of the oldest unfinished update, so that the workers go on while the
# flow is busy. It bounds what the object store holds.
_STEPS_AHEAD = 750_000
_MOST_TICKS_AHEAD = 32
_PROBE_STEPS = 64


class Stream(Generic[T]):
    """A bounded queue that either end can close. What is already in it can still be taken."""

    def __init__(self, capacity: int) -> None:
        self._items: deque[T] = deque()
        self._capacity = capacity
        self._closed = False
        self._changed = threading.Condition()

    def put(self, item: T) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or len(self._items) < self._capacity)
            if not self._closed:
                self._items.append(item)
                self._changed.notify_all()
            return not self._closed

    def take(self) -> T | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closed or self._items)
            self._changed.notify_all()
            return self._items.popleft() if self._items else None

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()


class Trained(NamedTuple):
    learned: Learned
    losses: dict[str, float]  # means over the round


class Validated(NamedTuple):
    shards: list[Shard]
    sha256: str  # of their records


# Not a dataclass: Prefect looks through those, field by field, for futures to wait on.
class Round:
    """A `with` block around its tasks stops them on an error, and sets bad records aside."""

    def __init__(
        self,
        recipe: Recipe,
        store: Store,
        pool: Pool,
        *,
        folder: str,
        number: int,
        parent: Version | None,
        seed: int,
        learns: bool,
        ticks: int | None = None,
        after: "Candidate | None" = None,
    ) -> None:
        """`folder` is the model's or the dataset's. The round plays on from `parent`, or else
        `after` a round whose version becomes its parent once that is registered."""
        self.recipe = recipe
        self.store = store
        self.pool = pool
        self.number = number
        self.parent = parent
        self.learns = learns
        self._folder = folder
        self._seed = seed
        self.records = f"{folder}/records/{number:06}"
        store.delete(self.records)

        playing = recipe.self_play
        first_tick = after.learned.tick if after else parent.origin.tick if parent else 0
        self.ticks = range(first_tick, first_tick + (ticks or playing.ticks_per_round))
        self.first_weights = after.weights if after else pool.learners[0].weights.remote()
        self.steps_per_tick = playing.steps_for(len(pool.actors))
        fitting = _STEPS_AHEAD * max(1, len(pool.workers) // 2) // self.steps_per_tick
        self.ticks_in_flight = min(max(fitting, 2), _MOST_TICKS_AHEAD)
        # Empty, or a Ray reference to the league's opponents.
        self.league: Any = ()
        self.intake: Intake | None = None
        # Both hold Ray references, often to results that are still being worked out.
        self.weights: Stream[Any] = Stream(playing.lag + 1)
        self.batches: Stream[list[Any]] = Stream(playing.lag + 1)
        # For each shard, the calls that write it and audit it.
        self.shards: Stream[list[Any]] = Stream(1 + len(pool.recorders))
        # The round that it played on from has turned out void.
        self.is_abandoned = False

        self.started = self.ended = time.monotonic()
        # How long each of the concurrent tasks has been at work.
        self.seconds: dict[str, float] = defaultdict(float)
        # Seconds, summed over workers. Each task has its own key, so no lock is needed.
        self._busy = {"playing": 0.0, "learning": 0.0}
        self._syncing = {"playing": 0.0, "learning": 0.0}

    def __enter__(self) -> Self:
        self.pool.playing.set()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is None:
            return
        # Prefect waits for the tasks' threads, which would otherwise play the round out.
        self.pool.cancelled.set()
        self.stop_ticks()
        self.shards.close()
        if isinstance(error, BadRecords):
            raise self._set_aside(error) from error

    @property
    def play_seconds(self) -> float:
        return self.ended - self.started

    def seed(self, *path: int | str) -> int:
        return derive_seed(self._seed, *path)

    def stop_ticks(self) -> None:
        self.weights.close()
        self.batches.close()

    def abandon(self) -> None:
        self.is_abandoned = True
        self.stop_ticks()

    def end_play(self) -> None:
        """From now on the judges may have every worker."""
        self.ended = time.monotonic()
        self.pool.playing.clear()

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Diverged as error:
            stays = f", and staging is still {self.parent}" if self.parent else ""
            raise Diverged(f"Round {self.number} was not registered{stays}. {error}") from error

    def add_spans(self, use: str, spans: list[Span]) -> None:
        self.pool.note_busy(spans)
        self._busy[use] += sum(span.seconds - span.exchange for span in spans)
        self._syncing[use] += sum(span.handover + span.exchange for span in spans)

    def worker_seconds(self) -> dict[str, float]:
        """What all the workers together have spent the round on."""
        spent = self._busy | {"syncing": sum(self._syncing.values())}
        total = len(self.pool.workers) * self.play_seconds
        return spent | {"waiting": max(0.0, total - sum(spent.values()))}

    def _set_aside(self, error: BadRecords) -> "RoundSetAside":
        attempt = failed_attempts(self.store, self._folder, self.number) + 1
        key = f"{self._folder}/set-aside/{self.number:06}-{attempt:03}"
        report = SET_ASIDE_FORMAT.stamp({"round": self.number}) | error.finding
        address = self.store.set_aside(self.records, key, report, self.recipe.keep.set_aside)
        return RoundSetAside(
            f"Round {self.number} failed validation, and nothing from it was kept. {error} "
            f"Its records are set aside in {address}"
        )


class Candidate:
    """A valid round's outcome, on its way to the registry and the gate while the next one plays."""

    def __init__(
        self, round_: Round, trained: Trained, validated: Validated, checkpoint: str, seconds: int
    ) -> None:
        """`seconds` are the run's since the round before."""
        self.seconds = seconds
        self.round_ = round_
        self.learned, self.losses = trained
        self.shards = validated.shards
        self.steps = sum(shard.steps for shard in self.shards)
        self.from_agents = round_.intake.counts if round_.intake else Counter()
        self.checkpoint = checkpoint
        self.is_registered = False
        # None if the round is void.
        self.version: Version | None = None

        # Sent now, so that they are ahead of the next round's calls. Its first ticks need only the
        # weights, and are played while the checkpoint is written.
        learner, actor = round_.pool.learners[0], round_.pool.actors[0]
        self.weights = learner.weights.remote()
        self.checkpoint_hashes = learner.write_checkpoint.remote(checkpoint)
        steps, seed = min(round_.steps_per_tick, _PROBE_STEPS), round_.seed("probe")
        self.trial_games = actor.collect.remote(self.weights, self.learned.tick, steps, seed)


class RoundSetAside(SparringError):
    """A round failed validation, which ends its run."""


def failed_attempts(store: Store, folder: str, number: int) -> int:
    """How often this round has been set aside. Each new attempt has other seeds."""
    attempts = [0]
    for name in store.folders(f"{folder}/set-aside"):
        round_number, _, attempt = name.partition("-")
        if round_number == f"{number:06}" and attempt.isdecimal():
            attempts.append(int(attempt))
    return max(attempts)


def results(*futures: PrefectFuture[Any]) -> list[Any]:
    """Waits for all of a round's tasks. Of their errors, raises the one that explains the rest."""
    values, errors = [], []
    for future in futures:
        try:
            values.append(future.result())
        except Exception as error:
            errors.append(error)
    if errors:
        # Bad records also break the learner, and a broken learner stops self-play.
        raise next((error for error in errors if isinstance(error, BadRecords)), errors[0])
    return values
