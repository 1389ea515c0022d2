"""Connects to the user's Ray, or starts a private one and ends it."""

import contextlib
import logging
import math
import os
import re
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil

from sparring.core.errors import SparringError
from sparring.core.redaction import new_secret
from sparring.infra.defaults import ray_address
from sparring.infra.services.processes import Janitor

_CONNECT_SECONDS = 5
_OBJECT_STORE_BYTES_A_CORE = 128 << 20
# Results up to a size go through the driver, which is quicker than the object store. The driver
# copies them for every worker, so that size falls with their number, down to Ray's own.
_DIRECT_BYTES_OF_ALL_CORES = 8 << 20
_RAYS_DIRECT_BYTES = 100 << 10
# Ray adds some 65 bytes to its folder's name for sockets, whose paths are limited to 107.
_LONGEST_TEMP_ROOT = 22


def local_cores() -> int:
    """The cores that this process may use, a container's quota included."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


@contextlib.contextmanager
def ray_cluster() -> Iterator[None]:
    """A Ray that the caller has already connected to is used, and left running."""
    import ray

    if ray.is_initialized():
        yield
        return
    with contextlib.ExitStack() as stack:
        janitor = None if ray_address() else stack.enter_context(Janitor())
        stack.callback(ray.shutdown)
        on_termination = signal.getsignal(signal.SIGTERM)
        try:
            if janitor:
                _start_private(janitor)
            else:
                _join(ray_address() or "")
        except Exception as error:
            raise SparringError(
                f"Ray did not start ({ray_address() or 'local'}): {error}"
            ) from error
        # Ray has put its own in place, with which Prefect takes a cancelled run for a crashed one.
        if on_termination is not None and threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, on_termination)
        yield


def _job_config() -> Any:
    """Ray's workers import from the working folder before anywhere else, and would run a stray
    `torch.py`. Only a client's job is spared that. A program that imports from there keeps it."""
    from ray.job_config import JobConfig

    return JobConfig(_client_job=os.getcwd() not in map(os.path.abspath, sys.path))


def _join(address: str) -> None:
    import ray

    # Ray itself would try an address where nothing listens for many minutes.
    if found := re.fullmatch(r"\[?([^/]+?)]?:(\d+)", address):
        socket.create_connection((found[1], int(found[2])), _CONNECT_SECONDS).close()
    ray.init(address=address, job_config=_job_config(), logging_level=logging.WARNING)


def _object_store_bytes() -> int:
    wanted = _OBJECT_STORE_BYTES_A_CORE * max(local_cores(), 2)
    return max(2 * _OBJECT_STORE_BYTES_A_CORE, min(wanted, psutil.virtual_memory().total // 8))


def _start_private(janitor: Janitor) -> None:
    import ray

    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP_ROOT
    folder = tempfile.mkdtemp(prefix="sparring-", dir=None if short else "/tmp")
    janitor.watch(folders=[folder])
    # Unless this file is in its HOME, Ray's dashboard process asks cloud metadata addresses which
    # cloud it is in, even with the dashboard and usage statistics off.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    os.environ["RAY_AUTH_TOKEN"] = os.environ.get("RAY_AUTH_TOKEN") or new_secret()
    real_home = os.path.expanduser("~")
    ours = psutil.Process()
    before = set(ours.children())
    # Packages in the user's own site folder must still be found from the borrowed HOME.
    borrowed = {"HOME": folder, "PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    direct_bytes = max(_DIRECT_BYTES_OF_ALL_CORES // local_cores(), _RAYS_DIRECT_BYTES)
    try:
        with _environment(borrowed):
            ray.init(
                address="local",
                num_cpus=local_cores(),
                object_store_memory=_object_store_bytes(),
                include_dashboard=False,
                job_config=_job_config(),
                logging_level=logging.WARNING,
                runtime_env={"env_vars": {"HOME": real_home}},
                _temp_dir=folder,
                _system_config={"max_direct_call_object_size": direct_bytes},
            )
    finally:
        janitor.watch(child.pid for child in set(ours.children()) - before)


@contextlib.contextmanager
def _environment(values: dict[str, str]) -> Iterator[None]:
    before = {name: os.environ[name] for name in values if name in os.environ}
    os.environ.update(values)
    try:
        yield
    finally:
        for name in values:
            del os.environ[name]
        os.environ.update(before)
