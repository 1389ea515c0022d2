"""Starts the service, behind its guards, and keeps its agents on their stages."""

import contextlib
import logging
import os
import socket
import threading
from collections.abc import Iterable, Sequence

import uvicorn

from sparring.core.errors import InputError
from sparring.infra import progress
from sparring.infra.services.guards import LOOPBACK, BoundedBody, LocalOnly, TokenAuth
from sparring.serving.app import make_app
from sparring.serving.metrics import Metrics
from sparring.serving.served import Served

logger = logging.getLogger("sparring")
TOKEN = "SPARRING_SERVE_TOKEN"
MOST_BYTES = 1 << 20
_SHORTEST_TOKEN = 16
_POLL_SECONDS = 1


def run_server(
    names: Sequence[str], host: str, port: int, level: int | None, settings: Sequence[str]
) -> None:
    """Until it is interrupted."""
    token = os.environ.get(TOKEN, "")
    if (token or host not in LOOPBACK) and len(token) < _SHORTEST_TOKEN:
        raise InputError(
            f"Set {TOKEN} to a secret of at least {_SHORTEST_TOKEN} characters. Any address but "
            "loopback needs one."
        )
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        raise InputError(f"Nothing can listen on {host}, port {port}: {error}.") from None
    # Small answers would otherwise wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    metrics, agents = Metrics(), dict[str, Served]()
    for name in names:
        served = Served(name, level, settings, metrics.batches.observe)
        if agents.setdefault(served.name, served) is not served:
            raise InputError(
                f"Two agents would be served as {served.name}. Start a service for each."
            )
    app = BoundedBody(metrics.timing(make_app(agents, metrics)), MOST_BYTES)
    guarded = TokenAuth(app, token) if token else LocalOnly(app)
    config = uvicorn.Config(guarded, log_config=None, access_log=False, ws="none", lifespan="off")
    stopped = threading.Event()
    threading.Thread(target=_follow, args=(agents.values(), stopped), daemon=True).start()
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    progress.say(
        f"Serving {', '.join(agents)}. Play at {address}, and see the API at {address}/docs"
    )
    with listener, contextlib.suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
    stopped.set()


def _follow(agents: Iterable[Served], stopped: threading.Event) -> None:
    while not stopped.wait(_POLL_SECONDS):
        for served in agents:
            before = served.at(None).player.label, served.trouble
            try:
                served.refresh()
            # The service must go on following, whatever is wrong with one version.
            except Exception:
                logger.exception("%s could not be refreshed", served.name)
            label = served.at(None).player.label
            if (label, bool(served.trouble)) != (before[0], bool(before[1])):
                progress.say(f"Serving {label}. {served.trouble}")
