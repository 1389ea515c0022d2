"""What is kept: records and checkpoints within a recipe's `[keep]`, and bundles after `gc`.

`records/` holds the rounds that led to `staging`. Those of versions that a rollback left behind
wait in `rolled-back/`, by version. Only the model's trainer moves them.
"""

import contextlib
from dataclasses import dataclass
from typing import Any

from sparring.core.errors import InputError, SparringError
from sparring.core.records import RecordsDigest, from_parquet
from sparring.infra.store.base import Store
from sparring.recipes.sections import Keep
from sparring.registry.connection import plain_errors
from sparring.registry.history import History
from sparring.registry.homes import claim_store, is_foreign
from sparring.registry.models import RUN_TAG, Registry
from sparring.registry.moves import now
from sparring.registry.names import model_folder, rolled_back_records
from sparring.registry.stages import Stages
from sparring.registry.versions import REMOVED, Version

KEEP_VERSIONS = 10
# Production, and those to which rollbacks would return.
KEEP_CHAMPIONS = 3
# The tag that tells a finished removal from one that was cut short.
_FREED = "freed_bytes"


@dataclass(frozen=True)
class Freed:
    removed: list[int]
    kept: dict[int, str]  # each with why
    bytes: int


def is_anchor(number: int) -> bool:
    """1, 4, 16, 64, ...: fixed opponents from every age of a model, whose number grows slowly."""
    return number.bit_count() == 1 and number.bit_length() % 2 == 1


def collect(registry: Registry, store: Store, model: str, keep: int, dry_run: bool) -> Freed:
    """Removes the files of old versions. Their scores, evidence and moves stay."""
    if keep < 0:
        raise InputError(f"keep must be at least 0, not {keep}.")
    run = registry.require_model(model).tags[RUN_TAG]
    if not dry_run:
        claim_store(store, model, run)
    # Marked first and under the lock, so that no stage is moved to one that is about to go.
    with Stages(registry, store, model).lock():
        history = History(registry, model)
        kept = _reasons_to_keep(history, registry.require_model(model).aliases, keep)
        doomed = [v for number, v in history.versions.items() if number not in kept]
        for version in doomed:
            if not dry_run and not version.removed:
                store.confirm_locks()
                registry.tag(version, REMOVED, now())
    # A round that is played again can give the same bundle, in the same folder.
    spared = {history.versions[number].source for number in kept}
    size = 0
    for version in doomed:
        if not version.tags.get(_FREED):
            bundle = version.source not in spared and not is_foreign(version.source, store, run)
            size += _free(registry, store, version, bundle, dry_run)
            spared.add(version.source)
    return Freed([version.number for version in doomed if not version.removed], kept, size)


def _reasons_to_keep(history: History, aliases: dict[str, Any], keep: int) -> dict[int, str]:
    left = [number for number, version in history.versions.items() if not version.removed]
    reasons = dict.fromkeys(left[max(0, len(left) - keep) :], "recent")
    reasons |= dict.fromkeys(filter(is_anchor, left), "anchor")
    reasons |= dict.fromkeys(history.champions()[:KEEP_CHAMPIONS], "champion")
    reasons |= {int(number): alias for alias, number in sorted(aliases.items(), reverse=True)}
    # It may be on its way to staging.
    reasons = dict.fromkeys(left[-1:], "newest") | reasons
    return {number: reasons[number] for number in left if number in reasons}


def _free(registry: Registry, store: Store, version: Version, bundle: bool, dry_run: bool) -> int:
    checkpoint = version.origin.checkpoint
    # Tags can be edited, so one never leads a deletion out of the model's own folders.
    ours = checkpoint.startswith(f"{model_folder(version.model)}/checkpoints/")
    keys = [rolled_back_records(version.model, version.number), *([checkpoint] if ours else [])]
    size = sum(map(store.size, keys))
    with plain_errors():
        above, _, name = version.source.rpartition("/")
        if bundle and above.endswith("/versions"):
            files = registry.artifacts(above)
            found = files.list_artifacts(name)
            size += sum(each.file_size or 0 for each in found)
            if found and not dry_run:
                files.delete_artifacts(name)
    if not dry_run:
        for key in keys:
            store.delete(key)
        registry.tag(version, _FREED, str(size))
    return size


def arrange_records(store: Store, history: History, staging: Version) -> None:
    """Sets aside the records of other lines, and brings back those of `staging`'s own."""
    line = history.ancestry(staging.number)
    folder = model_folder(staging.model)
    own = {v.origin.records_sha256 for number, v in history.versions.items() if number in line}
    others = [v for v in history.versions.values() if v.origin.records_sha256 not in own]
    for round_ in _numbered(store, f"{folder}/records"):
        key = f"{folder}/records/{round_:06}"
        # Only their hash tells a version's records from those of a round that was cut short.
        if rivals := {v.origin.records_sha256: v for v in others if v.origin.round == round_}:
            owner = rivals.get(_digest(store, key))
            if owner:
                store.move(key, rolled_back_records(staging.model, owner.number))
    for number in _numbered(store, f"{folder}/rolled-back"):
        if number in line and number in history.versions:
            key = f"{folder}/records/{history.versions[number].origin.round:06}"
            store.move(rolled_back_records(staging.model, number), key)


def prune_records(
    store: Store,
    model: str,
    staging: Version | None,
    keep: Keep,
    left_behind: set[int],
    round_in_play: int | None,
) -> None:
    """`left_behind` are the versions whose records stay set aside."""
    folder = model_folder(model)
    newest = staging.origin.round if staging else 0
    for round_ in _numbered(store, f"{folder}/records"):
        if not newest - keep.records < round_ <= newest and round_ != round_in_play:
            store.delete(f"{folder}/records/{round_:06}")
    for number in _numbered(store, f"{folder}/rolled-back"):
        if number not in left_behind:
            store.delete(rolled_back_records(model, number))


def prune_checkpoints(
    registry: Registry, store: Store, model: str, run: str, kept: list[Version]
) -> None:
    """Also clears what killed runs left. A checkpoint's name ends in its model's MLflow `run`."""
    folder = f"{model_folder(model)}/checkpoints"
    wanted = {version.origin.checkpoint for version in kept}
    for name in store.folders(folder):
        owner = name.rpartition("-")[2]
        # Others belong to a model that was renamed, or to another registry that shares the store.
        if f"{folder}/{name}" not in wanted and (owner == run or registry.has_lost_model(owner)):
            store.delete(f"{folder}/{name}")


def _numbered(store: Store, folder: str) -> list[int]:
    return [int(name) for name in store.folders(folder) if name.isdecimal()]


def _digest(store: Store, key: str) -> str:
    digest = RecordsDigest()
    for shard in store.keys(key):
        if shard.endswith(".parquet") and (data := store.get(shard)):
            with contextlib.suppress(SparringError):
                digest.update(from_parquet(data, shard))
    return digest.hexdigest()
