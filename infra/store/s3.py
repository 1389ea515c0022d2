"""The store in S3."""

import contextlib
from collections.abc import Iterator
from typing import Any

from sparring.core.errors import SparringError
from sparring.infra.store.base import Store, check_key
from sparring.infra.store.bucket import Bucket
from sparring.infra.store.lease import Lease


class S3Store(Store):
    """Once one of its locks has been lost, it changes nothing more."""

    def __init__(self, address: str) -> None:
        self._bucket = Bucket(address)
        self._held: list[Lease] = []

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the address travels to Ray's workers. Each host has its own keys.
        return S3Store, (self._bucket.address,)

    def put(self, key: str, data: bytes) -> None:
        self._before_a_change()
        self._bucket.write(check_key(key), data)

    def get(self, key: str) -> bytes | None:
        stored = self._bucket.read(check_key(key))
        return stored.data if stored else None

    def link(self, key: str, to: str) -> bool:
        self._before_a_change()
        try:
            self._bucket.copy(check_key(key), check_key(to))
        except SparringError:
            return False
        return True

    def keys(self, prefix: str) -> list[str]:
        # Consoles make an empty object, whose name ends so, for each folder.
        return sorted(key for key in self._bucket.sizes(check_key(prefix)) if key[-1] != "/")

    def folders(self, prefix: str) -> list[str]:
        # Servers that keep real folders go on listing them for a while after they are emptied.
        found = self._bucket.folders(check_key(prefix))
        return sorted(name for name in found if self._bucket.holds_any(f"{prefix}/{name}"))

    def size(self, prefix: str) -> int:
        return sum(self._bucket.sizes(check_key(prefix)).values())

    def delete(self, prefix: str) -> None:
        doomed = sorted(self._bucket.sizes(check_key(prefix)))
        self._before_a_change()
        self._bucket.delete(doomed)

    def move(self, prefix: str, to: str) -> None:
        if keys := self.keys(prefix):
            self.delete(to)
            for key in keys:
                self._bucket.copy(key, to + key.removeprefix(prefix))
            self.delete(prefix)

    @contextlib.contextmanager
    def lock(self, name: str, wait: float, busy: str) -> Iterator[None]:
        lease = self._lease(name)
        lease.acquire(wait, busy)
        self._held.append(lease)
        try:
            yield
        finally:
            self._held.remove(lease)
            lease.release()

    def is_locked(self, name: str) -> bool:
        return self._lease(name).is_held()

    def confirm_locks(self) -> None:
        for lease in tuple(self._held):
            lease.confirm()

    def address(self, key: str) -> str:
        return f"{self._bucket.address}/{check_key(key)}"

    def _lease(self, name: str) -> Lease:
        return Lease(self._bucket, check_key(f"locks/{name}.lock"))

    def _before_a_change(self) -> None:
        for lease in tuple(self._held):
            lease.confirm_if_late()
