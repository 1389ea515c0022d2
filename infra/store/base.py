"""The object store for records, datasets and checkpoints. Keys are paths with `/`."""

import contextlib
import json
import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import filelock

from sparring.core.errors import InputError, SparringError

_PARTIAL = ".partial-"


class Busy(SparringError):
    """Someone else holds the lock."""


class LockLost(SparringError):
    """A lock has passed to someone else while it was thought to be held."""


class Damaged(SparringError):
    """What is stored cannot be used, and reading it again would not help."""


class Store(ABC):
    @abstractmethod
    def put(self, key: str, data: bytes) -> None:
        """A reader sees the whole object or none of it."""

    @abstractmethod
    def get(self, key: str) -> bytes | None: ...

    @abstractmethod
    def link(self, key: str, to: str) -> bool:
        """Gives an object a second key, without sending its bytes. False if that cannot be done."""

    @abstractmethod
    def keys(self, prefix: str) -> list[str]:
        """Every key under `prefix/`, sorted."""

    @abstractmethod
    def folders(self, prefix: str) -> list[str]:
        """The distinct names that follow `prefix/` and have more under them, sorted."""

    @abstractmethod
    def size(self, prefix: str) -> int:
        """The bytes under `prefix/`."""

    @abstractmethod
    def delete(self, prefix: str) -> None:
        """Deletes everything under `prefix/`."""

    @abstractmethod
    def move(self, prefix: str, to: str) -> None:
        """Moves everything under `prefix/`, if there is anything."""

    @abstractmethod
    def lock(self, name: str, wait: float, busy: str) -> AbstractContextManager[None]:
        """Raises Busy(busy) after `wait` seconds. A holder that dies lets go."""

    def set_aside(self, prefix: str, to: str, report: dict[str, Any], keep: int) -> str:
        """Moves it, with a report, to where the last `keep` by name stay. Gives its address."""
        folder = to.rpartition("/")[0]
        others = self.folders(folder)
        for old in others[: max(0, len(others) + 1 - keep)]:
            self.delete(f"{folder}/{old}")
        self.move(prefix, to)
        self.put(f"{to}/report.json", json.dumps(report, indent=2).encode())
        return self.address(to)

    def is_locked(self, name: str) -> bool:
        with contextlib.suppress(Busy), self.lock(name, 0, ""):
            return False
        return True

    def confirm_locks(self) -> None:  # noqa: B027
        """Raises LockLost if a lock that was taken through this object has passed to another."""

    @abstractmethod
    def address(self, key: str) -> str:
        """Where a person finds `key`."""


class FolderStore(Store):
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, key: str, data: bytes) -> None:
        path = self._path(key)
        partial = path.with_name(_PARTIAL + uuid.uuid4().hex)
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        except OSError as error:
            with contextlib.suppress(OSError):
                partial.unlink()
            raise SparringError(f"{path} cannot be written: {error.strerror}.") from error

    def get(self, key: str) -> bytes | None:
        try:
            return self._path(key).read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise SparringError(f"{self._path(key)} cannot be read: {error.strerror}.") from error

    def link(self, key: str, to: str) -> bool:
        try:
            self._path(to).parent.mkdir(parents=True, exist_ok=True)
            self._path(to).hardlink_to(self._path(key))
        except OSError:
            return False
        return True

    def keys(self, prefix: str) -> list[str]:
        # Unlike rglob, this passes over a folder that is deleted while it walks.
        files = (Path(at, name) for at, _, names in os.walk(self._path(prefix)) for name in names)
        whole = (path for path in files if not path.name.startswith(_PARTIAL))
        return sorted(path.relative_to(self._root).as_posix() for path in whole)

    def folders(self, prefix: str) -> list[str]:
        return sorted(path.name for path in self._path(prefix).glob("*") if path.is_dir())

    def size(self, prefix: str) -> int:
        total = 0
        for key in self.keys(prefix):
            with contextlib.suppress(FileNotFoundError):
                total += self._path(key).stat().st_size
        return total

    def delete(self, prefix: str) -> None:
        with self._changing(prefix), contextlib.suppress(FileNotFoundError):
            shutil.rmtree(self._path(prefix))

    def move(self, prefix: str, to: str) -> None:
        if self._path(prefix).exists():
            self.delete(to)
            with self._changing(prefix):
                self._path(to).parent.mkdir(parents=True, exist_ok=True)
                self._path(prefix).rename(self._path(to))

    @contextlib.contextmanager
    def lock(self, name: str, wait: float, busy: str) -> Iterator[None]:
        lock = filelock.FileLock(self._path(f"locks/{name}.lock"))
        try:
            lock.acquire(timeout=wait)
        except filelock.Timeout:
            raise Busy(busy) from None
        except OSError as error:
            raise InputError(f"The store {self._root} cannot be used: {error.strerror}.") from error
        try:
            yield
        finally:
            lock.release()

    def address(self, key: str) -> str:
        return str(self._path(key))

    @contextlib.contextmanager
    def _changing(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SparringError(
                f"{self._path(key)} cannot be removed: {error.strerror}."
            ) from error

    def _path(self, key: str) -> Path:
        return self._root.joinpath(*check_key(key).split("/"))


def check_key(key: str) -> str:
    if any(part in ("", ".", "..") for part in key.split("/")):
        raise SparringError(f'"{key}" is not a key of the store.')
    return key


def bucket_address() -> str | None:
    """The user's store, if it is in S3."""
    chosen = os.environ.get("SPARRING_STORE", "")
    if "://" in chosen and not chosen.startswith("s3://"):
        scheme = chosen.partition("://")[0]
        raise InputError(f"SPARRING_STORE must be a folder or s3://BUCKET, not {scheme}://.")
    return chosen if "://" in chosen else None
