"""Finds a command its Prefect server: the user's, that of `sparring up`, or a private one.

A private server is on a loopback port, behind a one-off password. Commands that run at once each
have their own, and share the database.
"""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Iterator

from sparring.errors import InputError, SparringError
from sparring.infra.home import home_folder
from sparring.infra.janitor import Janitor
from sparring.infra.postgres import require_prefect_database
from sparring.infra.services import Services

_START_SECONDS = 300


@contextlib.contextmanager
def prefect_api() -> Iterator[Callable[[], None]]:
    """Points Prefect, which must not have been imported yet, at the user's server or a new one.

    Gives a function that waits for the server, so that other work can go on while it starts.
    """
    if use_standing_server():
        yield require_reachable
        return
    require_prefect_database()
    with Janitor() as janitor, socket.create_server(("127.0.0.1", 0)) as listener:
        password = f"sparring:{secrets.token_urlsafe()}"
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        os.environ.update(client_environment(address), PREFECT_API_AUTH_STRING=password)
        server = subprocess.Popen(
            server_command(listener.fileno(), standing=False),
            env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": password},
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        janitor.watch([server.pid])
        try:
            yield lambda: _wait_for(server, f"{address}/api")
        finally:
            _flush_clients()
            server.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(5)
            del os.environ["PREFECT_API_URL"], os.environ["PREFECT_API_AUTH_STRING"]


def use_standing_server() -> bool:
    """Points Prefect at a server that outlives this command. False if there is none."""
    if not os.environ.get("PREFECT_API_URL") and (address := Services.read().url("prefect")):
        os.environ.update(client_environment(address))
    return bool(os.environ.get("PREFECT_API_URL"))


def client_environment(address: str) -> dict[str, str]:
    """What points Prefect at a server of ours."""
    return {
        "PREFECT_API_URL": f"{address}/api",
        "PREFECT_HOME": os.environ.get("PREFECT_HOME") or str(home_folder("prefect")),
        **{
            name: ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
            for name in ("no_proxy", "NO_PROXY")
        },
    }


def server_command(descriptor: int, standing: bool) -> list[str]:
    kind = "standing" if standing else "private"
    return [sys.executable, "-P", "-m", "sparring.infra.prefect_app", kind, str(descriptor)]


def _wait_for(server: subprocess.Popen[bytes], url: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=1):
            return
        time.sleep(0.1)
    raise SparringError("The embedded Prefect server did not start.")


def require_reachable() -> None:
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            problem = client.api_healthcheck()
    except ValueError as error:
        raise InputError(f"PREFECT_API_URL is not usable: {error}") from error
    if problem:
        raise SparringError(
            f"Prefect does not answer at PREFECT_API_URL: {problem}. Start it, or unset that."
        )


def _flush_clients() -> None:
    """Task states and logs are sent in the background, and would be lost with the server."""
    if "prefect.flow_engine" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        EventsWorker.drain_all(timeout=5)
        APILogWorker.drain_all(timeout=5)
