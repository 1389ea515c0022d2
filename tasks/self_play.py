"""Self-play: keeps the actors at work, and sends their games to the learner and to the store."""

import contextlib
import time
from collections import deque
from typing import Any

import ray
from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.core.errors import SparringError
from sparring.infra import progress
from sparring.infra.workers.worker import Played, Span
from sparring.runs.round import Round

SHARD_BYTES = 32 << 20
# Half of the smallest object store of a Ray that is started here.
_BYTES_AHEAD = 128 << 20
# No receipt comes while a shard is written and audited, and play must go on meanwhile.
_MOST_TICKS_UNRECORDED = 128


@task(task_run_name="self_play, round {round_.number}", cache_policy=NO_CACHE, persist_result=False)
def self_play(round_: Round) -> None:
    """Tick t plays with the weights of `lag` ticks before, or those that the round began with."""
    recording, weights = _Recording(round_), round_.first_weights
    try:
        for tick in round_.ticks:
            if round_.learns and tick - round_.ticks.start > round_.recipe.self_play.lag:
                weights = round_.weights.take()
            if weights is None:
                break
            calls = _outside_games(round_, tick) or _own_games(round_, tick, weights)
            if round_.learns and not round_.batches.put(calls):
                break
            if not recording.add(tick, calls):
                break
        recording.await_games()
    finally:
        round_.stop_ticks()
        try:
            # After a failure too: bad records are often the cause of what went wrong later.
            recording.finish()
        finally:
            round_.shards.close()


def _own_games(round_: Round, tick: int, weights: Any) -> list[Any]:
    each, extra = divmod(round_.steps_per_tick, len(round_.pool.actors))
    calls = []
    for index, actor in enumerate(round_.pool.actors):
        steps = each + 1 if index < extra else each
        seed = round_.seed("play", tick, index)
        calls.append(actor.collect.remote(weights, tick, steps, seed, round_.league))
    return calls


def _outside_games(round_: Round, tick: int) -> list[Any]:
    batch = round_.intake.batch_for(tick) if round_.intake else None
    if batch is None:
        return []
    now = time.time()
    return [ray.put(Played(batch, Span(now, now)))]


class _Recording:
    """Sends each tick to the worker that writes, and says where its shards end."""

    def __init__(self, round_: Round) -> None:
        self._round = round_
        self._writer = round_.pool.recorders[0]
        self._auditors = round_.pool.recorders[1:] or [self._writer]
        self._receipts = deque[Any]()
        self._shards = self._unwritten_ticks = self._received = 0
        # The size of a tick is known once the first has come.
        self._tick_bytes = 0
        self._ticks_ahead = 2

    def add(self, tick: int, calls: list[Any]) -> bool:
        """False if validation has stopped."""
        self._receipts.append(self._writer.keep.remote(tick, *calls))
        self._unwritten_ticks += 1
        self.await_games(self._ticks_ahead)
        # Play waits while a round's last shard is checked, so the last ones are kept small.
        left, small = self._round.ticks.stop - 1 - tick, len(self._round.ticks) // 24
        is_full = self._unwritten_ticks * self._tick_bytes >= SHARD_BYTES
        return self._write() if is_full or left in (0, small, 6 * small) else True

    def await_games(self, but_for: int = 0) -> None:
        """Takes in the receipts that have come, and waits until so few are missing."""
        round_, receipts = self._round, self._receipts
        while receipts and (len(receipts) > but_for or ray.wait([receipts[0]], timeout=0)[0]):
            spans, size, derived = round_.pool.fetch([receipts.popleft()])[0]
            round_.add_spans("playing", spans)
            round_.seconds["self-play"] += max(span.seconds for span in spans)
            self._tick_bytes = size
            if not self._received:
                room = _BYTES_AHEAD * max(1, len(round_.pool.workers) // 2)
                fitting = max(2, room // (size + 2 * derived + 1))
                self._ticks_ahead = min(fitting, _MOST_TICKS_UNRECORDED)
            self._received += 1
            progress.show(f"round {round_.number}", self._received, len(round_.ticks))

    def finish(self) -> None:
        if self._unwritten_ticks and not self._round.pool.cancelled.is_set():
            self._write()

    def _write(self) -> bool:
        round_ = self._round
        # The worker's copy of the store holds no lock.
        round_.store.confirm_locks()
        written = self._writer.write.remote(f"{round_.records}/{self._shards:05}.parquet")
        # Without a learner the weights never move.
        lag = round_.recipe.self_play.lag if round_.learns else None
        audit = self._auditors[self._shards % len(self._auditors)].audit.remote(written, lag)
        self._shards += 1
        self._unwritten_ticks = 0
        if round_.shards.put([written, audit]):
            return True
        # The round's records are about to be set aside, and this shard must be among them.
        with contextlib.suppress(SparringError):
            round_.pool.fetch([written])
        return False
