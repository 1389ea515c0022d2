"""Validates the games of outside agents, which then replace some ticks of self-play."""

import math
import time
from collections import Counter, deque

import numpy as np
import pyarrow as pa

from sparring.core.audits import BadRecords
from sparring.core.errors import Cancelled, SparringError
from sparring.core.formats import Format
from sparring.core.records import ORIGIN, OUTSIDE, Batch, RecordsDigest, with_origin
from sparring.infra import progress
from sparring.infra.store.base import Damaged, Store
from sparring.infra.workers.pool import Pool
from sparring.recipes.recipe import Recipe
from sparring.registry.inbox import Inbox, Waiting
from sparring.registry.models import Registry
from sparring.registry.versions import Version
from sparring.runs.validation import check_games

REFUSAL_FORMAT = Format("refusal", 1)
_POLL_SECONDS = 2.0
_HASHES_KEPT = 4096


class Intake:
    def __init__(self, model: str, recipe: Recipe, store: Store, pool: Pool) -> None:
        self._inbox = Inbox(store, model)
        self._recipe = recipe
        self._pool = pool
        self._share = recipe.agents_share()
        self._oldest = recipe.oldest_usable()
        self._records = recipe.make_algorithm().records
        # The tick of each version whose games may still be fresh.
        self._ticks: dict[int, int] = {}
        self._waiting = deque[Waiting]()
        self._ready = deque[tuple[int, Batch]]()
        self._skipped: set[Waiting] = set()
        self._hashes = deque[str](maxlen=_HASHES_KEPT)
        self._columns: pa.Schema | None = None
        self._next_poll = 0.0
        # Since the round began: games `used`, and shards `stale` and `refused`.
        self.counts: Counter[str] = Counter()

    def begin_round(self) -> None:
        self._skipped = set()
        self._next_poll = 0.0
        self.counts = Counter()

    def follow(self, registry: Registry, parent: Version | None) -> None:
        """Only ancestors count, so the games of a version that was rolled back do not."""
        ticks = {}
        first = parent.origin.tick if parent else 0
        version = parent
        while self._share and version and first - version.origin.tick <= self._oldest:
            ticks[version.number] = version.origin.tick
            older = version.origin.parent
            version = registry.version(version.model, older) if older else None
        self._ticks = ticks

    def batch_for(self, tick: int) -> Batch | None:
        """Outside games, if it is their turn and there are any."""
        if math.ceil((tick + 1) * self._share) == math.ceil(tick * self._share):
            return None
        while self._ready or self._admit_a_shard(tick):
            version, batch = self._ready.popleft()
            if self._is_fresh(version, tick):
                self.counts["used"] += batch.records.num_rows
                return with_origin(batch, OUTSIDE, tick)
        return None

    def _is_fresh(self, version: int, tick: int) -> bool:
        return tick - self._ticks.get(version, -math.inf) <= self._oldest

    def _admit_a_shard(self, tick: int) -> bool:
        if not self._waiting and time.monotonic() >= self._next_poll:
            self._waiting.extend(
                each for each in self._inbox.waiting() if each not in self._skipped
            )
            self._next_poll = time.monotonic() + _POLL_SECONDS
        while self._waiting and not self._ready:
            shard = self._waiting.popleft()
            try:
                self._admit(shard, tick)
            except Cancelled:
                raise
            # As with a folder of another user's. If the whole store is down, the round will say so.
            except SparringError as error:
                if not self._skipped:
                    progress.say(f"An outside agent's games are passed over. {error}")
                self._skipped.add(shard)
        return bool(self._ready)

    def _admit(self, shard: Waiting, tick: int) -> None:
        # Read once, since `follow` is called from another thread.
        weights_tick = self._ticks.get(shard.version)
        if weights_tick is None or tick - weights_tick > self._oldest:
            self._inbox.drop(shard)
            self.counts["stale"] += 1
            return
        self._columns = self._columns or self._pool.record_columns()
        try:
            records = self._inbox.read(shard)
        except Damaged as error:
            self._refuse(shard, error)
            return
        try:
            batches = self._checked(records, weights_tick)
        # Whatever is in a shard, it must not end the round.
        except Exception as error:
            self._refuse(shard, error)
            return
        # Before it is used, so that no game is learned from twice after a kill.
        self._inbox.drop(shard)
        self._ready.extend((shard.version, batch) for batch in batches)

    def _checked(self, records: pa.Table, weights_tick: int) -> list[Batch]:
        if not records.schema.equals(self._columns) or any(c.null_count for c in records.columns):
            raise BadRecords("records have the columns of this trainer's actors")
        if records["weights_tick"].unique().to_pylist() != [weights_tick]:
            raise BadRecords("there are games, and all are by the version that the shard names")
        check_games(self._records, records, None, may_repeat=False)
        games, digest = records.drop_columns(ORIGIN.names), RecordsDigest()
        digest.update(games)
        if digest.hexdigest() in self._hashes:
            raise BadRecords("a shard is sent once")
        self._hashes.append(digest.hexdigest())
        # Some learners need the games of one call of an actor together.
        calls = records["tick"].to_numpy()
        return [
            Batch(games.filter(calls == call).combine_chunks(), weights_tick)
            for call in np.unique(calls)
        ]

    def _refuse(self, shard: Waiting, error: Exception) -> None:
        report = REFUSAL_FORMAT.stamp({"error": str(error)})
        address = self._inbox.set_aside(shard, report, self._recipe.keep.set_aside)
        self.counts["refused"] += 1
        # An agent of the wrong release would otherwise fill the screen.
        if self.counts["refused"] == 1:
            progress.say(f"An outside agent's games were set aside in {address}. {error}")
