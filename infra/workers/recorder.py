"""The worker that writes a round's games to the store, reads them back and audits them."""

import os
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sparring.bundles.bundle import sha256
from sparring.core.audits import Audit, BadRecords
from sparring.core.records import OUTSIDE, Records, RecordsDigest, to_parquet
from sparring.infra.store.base import Store
from sparring.infra.workers.worker import Played, Span
from sparring.recipes.recipe import Recipe
from sparring.registry.datasets import Shard


class Receipt(NamedTuple):
    """All that the driver sees of a tick's games."""

    spans: list[Span]
    record_bytes: int
    derived_bytes: int


class Written(NamedTuple):
    """A shard, and the ticks from which every actor's games must be in it."""

    shard: Shard
    ticks: list[int]


class RecordWorker:
    """A pool's first one writes every shard, in order. Any of them can audit one."""

    def __init__(self, recipe: Recipe, store: Store, actors: int) -> None:
        # Its work comes in long bursts, which can wait. An actor that waits holds the learner up.
        os.nice(5)
        self._recipe = recipe
        self._store = store
        self._actors = actors
        self._kind: Records | None = None
        # Each with its actor and its tick.
        self._tables: list[tuple[pa.Table, int, int]] = []
        self._digest = RecordsDigest()
        self._read_back: dict[Shard, pa.Table] = {}

    def keep(self, tick: int, *played: Played) -> Receipt:
        size = sum(each.batch.records.nbytes for each in played)
        derived = sum(part.nbytes for each in played for part in each.batch.derived.values())
        for actor, (batch, _) in enumerate(played):
            # Unless they are copied, records keep all that came with them in Ray's object store.
            records = batch.records
            if derived > size:
                records = records.take(np.arange(len(records)))
            self._tables.append((records, actor, tick))
        return Receipt([each.span for each in played], size, derived)

    def write(self, key: str) -> Written | None:
        """What has been kept since the last shard. None if all its actors' calls failed."""
        tables, self._tables = self._tables, []
        if not tables:
            return None
        for table, actor, tick in tables:
            if not table.schema.equals(tables[0][0].schema) or "steps" not in table.column_names:
                raise BadRecords("records have the game's columns", actor, tick)
        records = pa.concat_tables(table for table, _, _ in tables)
        data = to_parquet(records)
        self._store.put(key, data)
        shard = Shard(key, sha256(data), records.num_rows, pc.sum(records["steps"]).as_py() or 0)
        self._read_back = {shard: shard.read(self._store)}
        self._digest.update(self._read_back[shard])
        return Written(shard, sorted({tick for _, _, tick in tables}))

    def audit(self, written: Written | None, lag: int | None) -> Audit | None:
        if written is None:
            return None
        records = self._read_back.pop(written.shard, None) or written.shard.read(self._store)
        audit = Audit()
        audit.add_delivery(records, self._actors, written.ticks)
        # Outside agents' games were checked before they were let in.
        if (outside := records["actor"].to_numpy() == OUTSIDE).any():
            records = records.filter(~outside)
        if records.num_rows and not audit.breaches:
            # Stored games are drawn with replacement.
            may_repeat = bool(self._recipe.self_play.dataset)
            audit.add_games(self._records(), records, lag, may_repeat)
        return audit

    def take_digest(self) -> str:
        """Of all that has been read back since the last call."""
        digest, self._digest = self._digest, RecordsDigest()
        return digest.hexdigest()

    def ready(self) -> None:
        self._records()

    def _records(self) -> Records:
        # Not in the constructor, where Ray would bury an error's message.
        self._kind = self._kind or self._recipe.make_algorithm().records
        return self._kind
