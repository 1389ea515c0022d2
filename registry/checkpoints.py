"""A learner's whole state in the store: parts of bounded size, then a manifest that names them.

Parts are read in order. One holds flat pieces of arrays, as `START:ARRAY`, or rows that replace
earlier ones, as `rows:ARRAY` with their places in `at:ARRAY`.
"""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from sparring.bundles.bundle import sha256, to_safetensors
from sparring.core.arrays import Array, Arrays, TrackedRows
from sparring.core.errors import SparringError
from sparring.core.formats import Format
from sparring.infra.store.base import Store

CHECKPOINT_FORMAT = Format("checkpoint", 2, also_reads=(1,))
# Writing a part copies it, so this bounds the memory that a checkpoint adds.
PART_BYTES = 32 << 20
# A smaller buffer is always written whole.
LEAST_TRACKED_BYTES = 1 << 20
_MOST_DELTAS = 32


@dataclass(frozen=True)
class _Manifest:
    # The hash of each part.
    parts: list[str]
    # The dtype and shape of each array.
    arrays: dict[str, dict[str, Any]]


class _Part(NamedTuple):
    key: str
    sha256: str
    size: int


class _Chain(NamedTuple):
    """The parts of one buffer: a whole copy, and then deltas."""

    parts: list[_Part]
    deltas: int
    changed: Array


class CheckpointWriter:
    """Writes one learner's checkpoints. Of a buffer it writes the rows that have changed, and links
    the rest from the last checkpoint, so each can still be read or deleted alone."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._chains: dict[str, _Chain] = {}

    def write(self, key: str, state: Arrays) -> str:
        """Gives the manifest's hash, which covers every part."""
        parts: list[_Part] = []
        chains = {}
        for name, array in state.items():
            changed = array.changed if isinstance(array, TrackedRows) else None
            if changed is not None and array.nbytes >= LEAST_TRACKED_BYTES:
                chains[name] = self._write_buffer(key, len(parts), name, array, changed)
                parts += chains[name].parts
        others = {name: array for name, array in state.items() if name not in chains}
        parts += self._put(key, len(parts), _whole(others))
        arrays = {
            name: {"dtype": array.dtype.name, "shape": array.shape} for name, array in state.items()
        }
        manifest = _Manifest([part.sha256 for part in parts], arrays)
        text = json.dumps(CHECKPOINT_FORMAT.stamp(asdict(manifest))).encode()
        self._store.put(f"{key}/checkpoint.json", text)
        self._chains = chains
        for chain in chains.values():
            chain.changed[:] = False
        return sha256(text)

    def _write_buffer(self, key: str, first: int, name: str, rows: Array, changed: Array) -> _Chain:
        chain, places = self._chains.get(name), np.flatnonzero(changed[: len(rows)])
        if chain and chain.changed is changed and _delta_pays(chain, rows, places):
            linked = [p._replace(key=_part_key(key, at)) for at, p in enumerate(chain.parts, first)]
            pairs = zip(chain.parts, linked, strict=True)
            if all(self._store.link(old.key, new.key) for old, new in pairs):
                delta = self._put(key, first + len(linked), _delta(name, rows, places))
                return _Chain(linked + delta, chain.deltas + 1, changed)
        return _Chain(self._put(key, first, _whole({name: rows})), 0, changed)

    def _put(self, key: str, first: int, parts: Iterator[Arrays]) -> list[_Part]:
        written = []
        for index, part in enumerate(parts, first):
            data = to_safetensors(part)
            written.append(_Part(_part_key(key, index), sha256(data), len(data)))
            self._store.put(written[-1].key, data)
        return written


def write_checkpoint(store: Store, key: str, state: Arrays) -> str:
    """One that stands in no series."""
    return CheckpointWriter(store).write(key, {name: np.asarray(v) for name, v in state.items()})


def read_checkpoint(store: Store, key: str, digest: str) -> Arrays | None:
    """None if it is no longer kept."""
    if (manifest := _read_manifest(store, key, digest)) is None:
        return None
    state = {name: np.empty(**layout) for name, layout in manifest.arrays.items()}
    for data in _read_parts(store, key, manifest):
        pieces = safetensors.numpy.load(data)
        for label, piece in pieces.items():
            start, name = label.split(":", 1)
            if start == "rows":
                state[name][pieces[f"at:{name}"]] = piece
            elif start != "at":
                state[name].reshape(-1)[int(start) : int(start) + len(piece)] = piece
    return state


def verify_checkpoint(store: Store, key: str, digest: str) -> bool:
    """Checks its hashes, with one part in memory at a time. False if it is no longer kept."""
    manifest = _read_manifest(store, key, digest)
    return manifest is not None and all(_read_parts(store, key, manifest))


def _read_manifest(store: Store, key: str, digest: str) -> _Manifest | None:
    if (text := store.get(f"{key}/checkpoint.json")) is None:
        return None
    if sha256(text) != digest:
        raise _damaged(store, key)
    return CHECKPOINT_FORMAT.read(_Manifest, text, store.address(key))


def _read_parts(store: Store, key: str, manifest: _Manifest) -> Iterator[bytes]:
    for index, expected in enumerate(manifest.parts):
        data = store.get(_part_key(key, index))
        if data is None or sha256(data) != expected:
            raise _damaged(store, key)
        yield data


def _damaged(store: Store, key: str) -> SparringError:
    return SparringError(
        f"The checkpoint {store.address(key)} is damaged. Restore it, or delete that folder to "
        "train on from the version's weights with empty buffers."
    )


def _part_key(key: str, index: int) -> str:
    return f"{key}/part-{index:04}.safetensors"


def _delta_pays(chain: _Chain, rows: Array, places: Array) -> bool:
    """A chain stays under twice the buffer's size, so a whole copy costs no more than the deltas
    that led to it."""
    size = len(places) * (rows[0].nbytes + 4)
    stored = size + sum(part.size for part in chain.parts)
    return size < rows.nbytes / 2 and stored < 2 * rows.nbytes and chain.deltas < _MOST_DELTAS


def _delta(name: str, rows: Array, places: Array) -> Iterator[Arrays]:
    stride = max(1, PART_BYTES // rows[0].nbytes)
    for start in range(0, len(places), stride):
        some = places[start : start + stride]
        yield {f"at:{name}": some.astype(np.uint32), f"rows:{name}": rows.take(some, axis=0)}


def _whole(state: Arrays) -> Iterator[Arrays]:
    part: Arrays = {}
    size = 0
    for name, array in state.items():
        flat = array.reshape(-1)
        stride = PART_BYTES // array.itemsize
        for start in range(0, len(flat), stride):
            piece = flat[start : start + stride]
            if size + piece.nbytes > PART_BYTES:
                yield part
                part, size = {}, 0
            part[f"{start}:{name}"] = piece
            size += piece.nbytes
    yield part
