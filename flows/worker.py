"""The worker of `sparring up`: Prefect's process worker, which first thins out a backlog."""

import asyncio
import os
import socket
from datetime import timedelta
from typing import Any

from prefect import get_client
from prefect.workers.process import ProcessWorker

from sparring.flows.unattended import thin_out_due_runs
from sparring.infra.services import WORK_POOL, worker_marker

_PREFETCH_SECONDS = 1


class Worker(ProcessWorker):
    @classmethod
    def __dispatch_key__(cls) -> str:
        """It serves ordinary process pools, but must not replace their worker in Prefect."""
        return "sparring"

    async def get_and_submit_flow_runs(self) -> Any:
        await asyncio.to_thread(_thin_out)
        found = await super().get_and_submit_flow_runs()
        worker_marker(os.getpid()).touch()
        return found


def _thin_out() -> None:
    with get_client(sync_client=True) as client:
        thin_out_due_runs(client, WORK_POOL, timedelta(seconds=_PREFETCH_SECONDS + 1))


if __name__ == "__main__":
    asyncio.run(
        Worker(WORK_POOL, name=socket.gethostname(), prefetch_seconds=_PREFETCH_SECONDS).start()
    )
