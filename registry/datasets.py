"""Datasets: validated records in the store, which `generate` adds to and a learner can read."""

import dataclasses
import json
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from sparring.bundles.bundle import sha256
from sparring.bundles.playthroughs import (
    Playthroughs,
    read_playthroughs,
    record_playthroughs,
    require_same_rules,
)
from sparring.core.errors import InputError, SparringError
from sparring.core.formats import Format
from sparring.core.learner import Actor, Weights
from sparring.core.own_files import file_of, short_name
from sparring.core.records import ORIGIN, Batch, Records, from_parquet
from sparring.core.seeds import derive_seed
from sparring.core.settings import suggest
from sparring.infra.store.base import Store
from sparring.recipes.recipe import Recipe
from sparring.registry.models import Registry
from sparring.registry.names import check_name
from sparring.registry.stages import Stages

# Format 1 lacks `played_by`.
DATASET_FORMAT = Format("dataset", 2, also_reads=(1,))
_SHARDS_HELD = 8
_TICKS_PER_DRAW = 256


@dataclass(frozen=True)
class Shard:
    key: str
    sha256: str
    games: int
    steps: int
    # The version that played it, as MODEL@N. Empty for untrained weights, and if unknown.
    played_by: str = ""

    def read(self, store: Store) -> pa.Table:
        data = store.get(self.key)
        if data is None or sha256(data) != self.sha256:
            raise SparringError(
                f"{store.address(self.key)} is missing, or does not match its hash."
            )
        return from_parquet(data, store.address(self.key))


@dataclass(frozen=True)
class Dataset:
    name: str
    game: dict[str, Any]
    rounds: int = 0
    shards: tuple[Shard, ...] = ()
    # Of a game of the user's own, from when the dataset was made.
    playthroughs: Playthroughs | None = None

    @classmethod
    def open(cls, store: Store, name: str, recipe: Recipe, *, create: bool) -> "Dataset":
        key = f"datasets/{check_name(name, 'dataset')}/dataset.json"
        rules = {"rules_version": recipe.make_game().rules_version}
        game = json.loads(json.dumps(recipe.to_table()["game"] | rules))
        if (text := store.get(key)) is None:
            if create:
                return cls(name, game, playthroughs=record_playthroughs(recipe))
            hint = suggest(name, store.folders("datasets"))
            raise InputError(f'There is no dataset "{name}". {hint} sparring generate makes one.')
        dataset = DATASET_FORMAT.read(cls, text, store.address(key))
        # The folder may have been renamed.
        dataset = dataclasses.replace(
            dataset, name=name, playthroughs=read_playthroughs(vars(dataset), name)
        )
        # A setting that has been added since it was made has its default.
        defaults = json.loads(json.dumps(dataclasses.asdict(type(recipe.game.settings)())))
        if not dataclasses.replace(dataset, game=defaults | dataset.game)._is_of(game):
            raise InputError(f"The dataset {name} holds games of {dataset.game}, not of {game}.")
        require_same_rules(recipe, dataset.playthroughs, f"the dataset {name}")
        return dataset

    def without_rolled_back(self, registry: Registry, store: Store) -> "Dataset":
        """Their games stay in the store, and count again if a rollback is undone."""
        models = {shard.played_by.partition("@")[0] for shard in self.shards if shard.played_by}
        bad = {
            f"{model}@{n}"
            for model in models
            for n in Stages(registry, store, model).settle().rolled_back()
        }
        shards = tuple(shard for shard in self.shards if shard.played_by not in bad)
        if not shards:
            raise InputError(f"All games of {self.name} are by versions that were rolled back.")
        return dataclasses.replace(self, shards=shards)

    def add_round(self, store: Store, shards: list[Shard], played_by: str) -> "Dataset":
        shards = [dataclasses.replace(shard, played_by=played_by) for shard in shards]
        grown = dataclasses.replace(self, rounds=self.rounds + 1, shards=(*self.shards, *shards))
        manifest = DATASET_FORMAT.stamp(dataclasses.asdict(grown))
        store.put(f"datasets/{self.name}/dataset.json", json.dumps(manifest, indent=1).encode())
        return grown

    def _is_of(self, game: dict[str, Any]) -> bool:
        """A file of that name elsewhere will do if the first is gone, or rules can be compared."""
        was = str(self.game.get("name"))
        may_move = self.playthroughs or not os.path.exists(file_of(was) or "")
        moved = may_move and short_name(was) == short_name(game["name"])
        return self.game == (game | {"name": was} if moved else game)


class StoredGames(Actor):
    """Stands in for self-play: draws games at random, from a few shards at a time."""

    def __init__(self, store: Store, dataset: Dataset, records: Records) -> None:
        self._store = store
        self._shards = dataset.shards
        self._records = records
        games = np.array([shard.games for shard in dataset.shards])
        self._shares = games / games.sum()
        self._loaded: dict[Shard, pa.Table] = {}

    def collect(self, weights: Weights, steps: int, seed: int) -> Batch:
        rng = np.random.default_rng(seed)
        shards = self._shards
        shares = self._shares
        if len(shards) > _SHARDS_HELD:
            turn = np.random.default_rng(derive_seed("shard", weights.tick // _TICKS_PER_DRAW))
            shards = tuple(shards[i] for i in turn.choice(len(shards), _SHARDS_HELD, p=shares))
            shares = np.full(_SHARDS_HELD, 1 / _SHARDS_HELD)
        self._loaded = {shard: table for shard, table in self._loaded.items() if shard in shards}
        length = shares @ [shard.steps / shard.games for shard in shards]
        counts = rng.multinomial(max(1, round(steps / length)), shares)
        parts = []
        for shard, count in zip(shards, counts, strict=True):
            if count:
                parts.append(self._games_of(shard).take(rng.integers(shard.games, size=count)))
        if any(part.schema != parts[0].schema for part in parts):
            raise SparringError("The dataset mixes the records of different kinds of learner.")
        return Batch(pa.concat_tables(parts).combine_chunks(), weights.tick)

    def _games_of(self, shard: Shard) -> pa.Table:
        if shard not in self._loaded:
            self._loaded[shard] = self._records.upgrade(
                shard.read(self._store).drop_columns(ORIGIN.names).combine_chunks()
            )
        return self._loaded[shard]
