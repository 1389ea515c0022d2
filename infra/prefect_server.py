"""A private Prefect server for one command, on a loopback port and behind a one-off password.

Commands that run at once each have their own server, and share the database.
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

import filelock

from sparring.errors import InputError, SparringError
from sparring.infra.home import home_folder
from sparring.infra.janitor import Janitor

_START_SECONDS = 300


@contextlib.contextmanager
def prefect_api() -> Iterator[Callable[[], None]]:
    """Points Prefect, which must not have been imported yet, at the user's server or a new one.

    Gives a function that waits for the server, so that other work can go on while it starts.
    """
    if os.environ.get("PREFECT_API_URL"):
        yield _require_reachable
        return
    folder = home_folder("prefect")
    with Janitor() as janitor, socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        password = f"sparring:{secrets.token_urlsafe()}"
        os.environ.setdefault("PREFECT_HOME", str(folder))
        os.environ.update(PREFECT_API_URL=url, PREFECT_API_AUTH_STRING=password)
        for name in ("no_proxy", "NO_PROXY"):
            os.environ[name] = ",".join(filter(None, [os.environ.get(name), "127.0.0.1"]))
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(listener.fileno())],
            env=os.environ | {"PREFECT_SERVER_API_AUTH_STRING": password},
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            start_new_session=True,
        )
        janitor.watch([server.pid])
        try:
            yield lambda: _wait_for(server, url)
        finally:
            _flush_clients()
            server.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(5)
            del os.environ["PREFECT_API_URL"], os.environ["PREFECT_API_AUTH_STRING"]


def _wait_for(server: subprocess.Popen[bytes], url: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/health", timeout=1):
            return
        time.sleep(0.1)
    raise SparringError("The embedded Prefect server did not start.")


def _require_reachable() -> None:
    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            problem = client.api_healthcheck()
    except ValueError as error:
        raise InputError(f"PREFECT_API_URL is not usable: {error}") from error
    if problem:
        raise SparringError(f"Prefect does not answer at PREFECT_API_URL: {problem}")


def _flush_clients() -> None:
    """Task states and logs are sent in the background, and would be lost with the server."""
    if "prefect.flow_engine" in sys.modules:
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogWorker

        EventsWorker.drain_all(timeout=5)
        APILogWorker.drain_all(timeout=5)


def _serve(descriptor: int) -> None:
    os.environ.setdefault("PREFECT_API_BLOCKS_REGISTER_ON_START", "false")
    os.environ.setdefault("PREFECT_SERVER_UI_ENABLED", "false")
    import uvicorn
    from prefect.server.api.server import create_app

    # Two servers must not migrate the database at once.
    migrating = filelock.FileLock(home_folder("prefect") / "start.lock")

    class Server(uvicorn.Server):
        async def startup(self, sockets: list[socket.socket] | None = None) -> None:
            with migrating:
                await super().startup(sockets)

    # An ephemeral app runs no scheduler, so it cannot start runs that nobody will pick up.
    app = create_app(ephemeral=True, final=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=1)
    Server(config).run([socket.socket(fileno=descriptor)])


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
