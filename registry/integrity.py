"""Checks the files of every version against their hashes, and runs none of the user's code."""

from collections.abc import Iterator

from sparring.bundles.bundle import read_verified
from sparring.core.errors import SparringError
from sparring.core.own_files import relocated
from sparring.infra.store.base import Store
from sparring.recipes.named_files import named_classes
from sparring.registry.checkpoints import verify_checkpoint
from sparring.registry.history import History
from sparring.registry.inbox import read_acting
from sparring.registry.models import Registry
from sparring.registry.versions import Version


def find_damage(registry: Registry, store: Store, model: str) -> Iterator[str]:
    history = History(registry, model)
    try:
        staging = history.require_staging()
    except SparringError as error:
        staging = None
        yield str(error)
    lost_files: set[str] = set()
    for version in history.versions.values():
        if version.removed:
            continue
        try:
            lost_files.update(_check_bundle(registry, version))
        except SparringError as error:
            # `gc` may have removed it meanwhile.
            if not registry.require(model, version.number).removed:
                yield str(error)
        try:
            kept = _check_checkpoint(store, version)
        except SparringError as error:
            yield f"{version}: {error}"
            continue
        # `[keep]` deletes the others in time.
        if not kept and version is staging and registry.stages(model) == history.stages:
            yield (
                f"{version} is staging, and has no checkpoint in "
                f"{store.address(version.origin.checkpoint)}. Training would go on from its "
                "weights, with empty buffers."
            )
    yield from (f"{model} cannot be opened. {problem}" for problem in sorted(lost_files))


def _check_bundle(registry: Registry, version: Version) -> Iterator[str]:
    """Raises if it is damaged, and says which of the user's own files are not there."""
    with registry.downloaded(version) as folder:
        manifest, _ = read_verified(folder, str(version), version.origin.sha256)
    for part, key in named_classes(manifest.recipe):
        try:
            relocated(part[key])
        except SparringError as error:
            yield str(error)


def _check_checkpoint(store: Store, version: Version) -> bool:
    """False if it is no longer kept."""
    key = version.origin.checkpoint
    try:
        read_acting(store, version)
        return verify_checkpoint(store, key, version.origin.checkpoint_sha256)
    except SparringError:
        # A trainer may have deleted it meanwhile.
        if store.keys(key):
            raise
        return False
