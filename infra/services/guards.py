"""ASGI wrappers that keep strangers out of the servers that Sparring starts."""

import base64
import contextlib
import hmac
import os
from typing import Any
from urllib.parse import urlsplit

LOOPBACK = ("127.0.0.1", "localhost")


class LocalOnly:
    """Refuses what a page of another site sends through the user's browser, which would add the
    password by itself. Prefect lets every origin in, and MLflow every port of this machine."""

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = {key: value.decode("latin-1") for key, value in scope.get("headers", ())}
        host = headers.get(b"host", "localhost")
        local = urlsplit(f"//{host}").hostname in LOOPBACK
        if local and headers.get(b"origin", f"http://{host}") == f"http://{host}":
            await self._app(scope, receive, send)
        else:
            await _refuse(scope, send, 403, "Only this machine's own pages.")


class BasicAuth:
    """Asks for one login, everywhere but at `/health`."""

    def __init__(self, app: Any, login: str, refusal: str) -> None:
        self._app = app
        self._refusal = refusal
        self._expected = b"Basic " + base64.b64encode(os.fsencode(login))

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        if (
            scope["type"] == "lifespan"
            or _is_probe(scope)
            or hmac.compare_digest(given, self._expected)
        ):
            await self._app(scope, receive, send)
        else:
            await _refuse(scope, send, 401, self._refusal)


class TokenAuth:
    """Asks for a bearer token, which a browser gives as the password of any user."""

    def __init__(self, app: Any, token: str) -> None:
        self._app = app
        self._token = os.fsencode(token)

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        kind, _, given = headers.get(b"authorization", b"").partition(b" ")
        if kind.lower() == b"basic":
            with contextlib.suppress(ValueError):
                given = base64.b64decode(given).partition(b":")[2]
        # A browser adds the password by itself, also to what another site's page sends.
        if (origin := headers.get(b"origin")) and origin.partition(b"//")[2] != headers.get(
            b"host"
        ):
            await _refuse(scope, send, 403, "Only this service's own page.")
        elif _is_probe(scope) or hmac.compare_digest(given, self._token):
            await self._app(scope, receive, send)
        else:
            await _refuse(scope, send, 401, "Send the token as: Authorization: Bearer TOKEN")


class BoundedBody:
    def __init__(self, app: Any, most_bytes: int) -> None:
        self._app = app
        self._most = most_bytes

    async def __call__(self, scope: dict[str, Any], receive: Any, send: Any) -> None:
        headers = dict(scope["headers"])
        if b"transfer-encoding" in headers:
            await _refuse(scope, send, 411, "A request needs a Content-Length.")
        elif int(headers.get(b"content-length", 0)) > self._most:
            await _refuse(scope, send, 413, f"A request may have {self._most:,} bytes at most.")
        else:
            await self._app(scope, receive, send)


def _is_probe(scope: dict[str, Any]) -> bool:
    return (scope.get("method"), scope.get("path")) == ("GET", "/health")


async def _refuse(scope: dict[str, Any], send: Any, status: int, why: str) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})
        return
    headers = [(b"content-type", b"text/plain; charset=utf-8")]
    if status == 401:
        headers.append((b"www-authenticate", b'Basic realm="Sparring", charset="UTF-8"'))
    await send({"type": "http.response.start", "status": status, "headers": headers})
    await send({"type": "http.response.body", "body": why.encode()})
