"""`sparring serve` beside `mlflow models serve`: `PYTHONPATH=tests serve.py [SECONDS]`.

32 clients ask a Kuhn agent for moves, each waiting for its answer. Then they go on asking through
20 promotions. All of it runs in a temporary home.
"""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import published
from helpers import free_port, wait_until
from serving import serving

from sparring.infra.store.opening import open_store
from sparring.registry.lineage import Lineage
from sparring.registry.models import Registry

CLIENTS, PROMOTIONS = 32, 20


async def ask(port, path, body, goes_on, statuses, first_seen):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    head = f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nContent-Type: application/json\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
    while goes_on():
        writer.write(request)
        headers = await reader.readuntil(b"\r\n\r\n")
        answer = await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", headers)[1]))
        statuses[int(headers.split()[1])] += 1
        first_seen.setdefault(json.loads(answer).get("version"), time.monotonic())
    writer.close()


def load(port, path, body, meanwhile):
    """The answers a second, their statuses, and when each version first answered."""
    statuses, first_seen = Counter(), {}

    async def run():
        work = asyncio.create_task(asyncio.to_thread(meanwhile, first_seen))
        clients = (
            ask(port, path, json.dumps(body), lambda: not work.done(), statuses, first_seen)
            for _ in range(CLIENTS)
        )
        return (await asyncio.gather(work, *clients))[0]

    started = time.monotonic()
    result = asyncio.run(run())
    return statuses.total() / (time.monotonic() - started), dict(statuses), result


def rate(port, path, body, seconds):
    load(port, path, body, lambda _: time.sleep(2))
    return load(port, path, body, lambda _: time.sleep(seconds))[:2]


def mlflow_rate(registry, seconds):
    port, scripts = free_port(), Path(sys.executable).parent
    command = [scripts / "mlflow", "models", "serve", "-m", "models:/kuhn@production"]
    variables = {"MLFLOW_TRACKING_URI": registry.client.tracking_uri}
    variables["PATH"] = f"{scripts}:{os.environ['PATH']}"
    with tempfile.TemporaryFile("w+") as log:
        server = subprocess.Popen(
            [*command, "-p", str(port), "--env-manager", "local"],
            env=os.environ | variables,
            stdout=subprocess.DEVNULL,
            stderr=log,
            process_group=0,
        )
        try:
            wait_until(lambda: b"Uvicorn running" in os.pread(log.fileno(), 1 << 16, 0))
            return rate(port, "/invocations", {"dataframe_records": [{"position": "r:K"}]}, seconds)
        finally:
            os.killpg(server.pid, signal.SIGTERM)
            server.wait()


def promote_all(lineage, first_seen):
    delays = []
    for number in range(2, PROMOTIONS + 2):
        published.win(lineage, published.publish(lineage, number))
        promoted = time.monotonic()
        delays.append(wait_until(lambda number=number: first_seen.get(number), 30) - promoted)
    return max(delays)


if __name__ == "__main__":
    seconds = float(sys.argv[1]) if sys.argv[1:] else 10
    with tempfile.TemporaryDirectory() as home:
        os.environ["SPARRING_HOME"] = home
        lineage = Lineage(registry := Registry(), open_store(), "kuhn")
        published.win(lineage, published.publish(lineage, 1))
        theirs, statuses = mlflow_rate(registry, seconds)
        print(f"mlflow models serve: {theirs:,.0f} a second, by status {statuses}")
        with serving("kuhn") as client:
            asked = client.base_url.port, "/agents/kuhn/act", {"position": "r:K"}
            ours, statuses = rate(*asked, seconds)
            print(f"sparring serve: {ours:,.0f} a second, {ours / theirs:.1f} times, {statuses}")
            ours, statuses, delay = load(*asked, lambda seen: promote_all(lineage, seen))
            print(
                f"Through {PROMOTIONS} promotions: {ours:,.0f} a second, by status {statuses}. "
                f"The slowest was served after {delay:.1f} s."
            )
