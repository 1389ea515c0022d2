"""What Prometheus scrapes."""

import time
from collections.abc import Mapping
from typing import Any

from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest

from sparring.serving.served import Served


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        ours: dict[str, Any] = {"namespace": "sparring", "registry": self._registry}
        self._seconds = Histogram("request_seconds", "To answer", ["route", "status"], **ours)
        sizes = [2**power for power in range(9)]
        self.batches = Histogram("batch_size", "Positions answered at once", buckets=sizes, **ours)
        self._version = Gauge("version", "That is served", ["agent"], **ours)
        self._following = Gauge("following", "1 if the registry can be read", ["agent"], **ours)
        self._sessions = Gauge("sessions", "Open sessions and games", **ours)

    def text(self, agents: Mapping[str, Served], sessions: int) -> bytes:
        for name, served in agents.items():
            self._version.labels(name).set(served.at(None).player.version or 0)
            self._following.labels(name).set(not served.trouble)
        self._sessions.set(sessions)
        return generate_latest(self._registry)

    def timing(self, app: Any) -> Any:
        """An ASGI wrapper."""

        async def timed(scope: dict[str, Any], receive: Any, send: Any) -> None:
            started = time.perf_counter()

            async def note(message: dict[str, Any]) -> None:
                if message["type"] == "http.response.start":
                    # By the route's pattern, since a client can make up any number of paths.
                    route = getattr(scope.get("route"), "path", "other")
                    seconds = time.perf_counter() - started
                    self._seconds.labels(route, message["status"]).observe(seconds)
                await send(message)

            await app(scope, receive, note)

        return timed
