"""What lets flows run with nobody watching: no overlap, no backlog, no killed run left Running.

Prefect's concurrency limits would do some of it, but a killed run holds its slot for minutes, and
a restart of the server can crash a healthy one. The locks here end with their holder: at once in
a folder, and when its lease runs out in S3.
"""

import contextlib
import functools
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from typing import Any, TypeVar, cast

import filelock
import prefect.states
from prefect import get_client
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.filters import FlowRunFilter, WorkPoolFilter, WorkPoolFilterName
from prefect.client.schemas.objects import FlowRun, State
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Cancelled as CancelledState
from prefect.states import Crashed

from sparring.core.errors import Cancelled, SparringError
from sparring.core.redaction import redact, redact_logs
from sparring.infra.home import home_folder
from sparring.infra.store.base import Busy
from sparring.infra.store.opening import open_store
from sparring.runs.prefect_run import give_up_on_prefect_if_down, this_run

Body = TypeVar("Body", bound=Callable[..., Any])

STILL_RUNNING = "The last scheduled run is still going."
MISSED = "Missed, and made up for by another run."
# A run that has been starting for longer may be dead, and holds nothing back.
_START_UP = timedelta(seconds=30)


class NothingToGain(SparringError):
    """A scheduled run is skipped, since its model is stuck."""


def unattended(body: Body) -> Body:
    @functools.wraps(body)
    def guarded(*arguments: Any, **named: Any) -> Any:
        _keep_secrets_from_prefect()
        run = this_run()
        with get_client(sync_client=True) as client:
            crash_dead_runs(client)
            try:
                with _marked_alive(run), _schedule_lock(run):
                    if run.auto_scheduled and _made_up_for(client, run):
                        return _skipped(MISSED)
                    return body(*arguments, **named)
            except (Busy, NothingToGain) as error:
                if not run.auto_scheduled:
                    raise
                return _skipped(str(error))
            except Cancelled as error:
                return CancelledState(message=str(error))
            except Exception:
                give_up_on_prefect_if_down()
                raise

    return cast(Body, guarded)


@functools.cache
def _keep_secrets_from_prefect() -> None:
    """Prefect stores a run's logs, and words the state of a failed task or flow from its error.
    It has no hook between the error and the state, so its one function for that is wrapped."""
    redact_logs()
    describe = prefect.states.format_exception
    prefect.states.format_exception = lambda *given, **named: redact(describe(*given, **named))


def _skipped(why: str) -> State:
    return CancelledState(name="Skipped", message=why)


def crash_dead_runs(client: SyncPrefectClient) -> set[uuid.UUID]:
    """Marks as crashed the runs of this home that were killed. Gives those that are alive."""
    alive = set()
    for marker in home_folder("runs").glob("*.alive"):
        run_id = uuid.UUID(marker.stem)
        lock = filelock.FileLock(marker.with_suffix(".lock"))
        try:
            lock.acquire(timeout=0)
        except filelock.Timeout:
            alive.add(run_id)
            continue
        try:
            # A run that ends in order removes its marker before it lets go of the lock.
            with contextlib.suppress(ObjectNotFound):
                state = client.read_flow_run(run_id).state if marker.exists() else None
                if state and not state.is_final():
                    why = "Its process was killed. The next run goes on from its last whole round."
                    client.set_flow_run_state(run_id, Crashed(message=why), force=True)
            marker.unlink(missing_ok=True)
            marker.with_suffix(".lock").unlink(missing_ok=True)
        finally:
            lock.release()
    return alive


def thin_out_due_runs(client: SyncPrefectClient, pool: str, ahead: timedelta) -> None:
    """Skips due runs before they cost a process each: all but a schedule's newest, and that too
    while the one before it is running."""
    alive = crash_dead_runs(client)
    lately = datetime.now(UTC) - _START_UP
    busy = {
        run.deployment_id
        for run in _all_runs(client, flow_run_filter=_scheduled_runs_filter(["PENDING", "RUNNING"]))
        if run.id in alive
        or (run.state and run.state.is_pending() and run.state.timestamp > lately)
    }
    due: dict[uuid.UUID | None, list[FlowRun]] = defaultdict(list)
    for run in _all_runs(
        client,
        flow_run_filter=_scheduled_runs_filter(
            ["SCHEDULED"], expected_start_time={"before_": datetime.now(UTC) + ahead}
        ),
        work_pool_filter=WorkPoolFilter(name=WorkPoolFilterName(any_=[pool])),
    ):
        due[run.deployment_id].append(run)
    for deployment, runs in due.items():
        extra, why = (runs, STILL_RUNNING) if deployment in busy else (runs[:-1], MISSED)
        for run in extra:
            # Pausing or changing a schedule deletes its runs.
            with contextlib.suppress(ObjectNotFound):
                client.set_flow_run_state(run.id, _skipped(why), force=True)


def _all_runs(client: SyncPrefectClient, **filters: Any) -> list[FlowRun]:
    """The first due first. A reply holds one page, of a size that the server sets. Pages go by
    id, as runs that are due together have no other fixed order."""
    found: list[FlowRun] = []
    while page := client.read_flow_runs(**filters, sort=FlowRunSort.ID_DESC, offset=len(found)):
        found += page
    # A run that is added meanwhile pushes another onto two pages.
    distinct = {run.id: run for run in found}.values()
    return sorted(distinct, key=lambda run: run.expected_start_time or datetime.now(UTC))


@contextlib.contextmanager
def _marked_alive(run: FlowRun) -> Iterator[None]:
    marker = home_folder("runs") / f"{run.id}.alive"
    with filelock.FileLock(marker.with_suffix(".lock")):
        marker.touch()
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)
            marker.with_suffix(".lock").unlink(missing_ok=True)


def _schedule_lock(run: FlowRun) -> contextlib.AbstractContextManager[None]:
    if not run.auto_scheduled:
        return contextlib.nullcontext()
    return open_store().lock(f"{run.deployment_id}.schedule", 0, STILL_RUNNING)


def _made_up_for(client: SyncPrefectClient, run: FlowRun) -> bool:
    """Whether another run of the schedule has done the work since this one was due."""
    since = _scheduled_runs_filter(
        ["COMPLETED"],
        deployment_id={"any_": [run.deployment_id]},
        start_time={"after_": run.expected_start_time},
    )
    return bool(client.read_flow_runs(flow_run_filter=since, limit=1))


def _scheduled_runs_filter(states: list[str], **more: Any) -> FlowRunFilter:
    conditions = {"state": {"type": {"any_": states}}, "tags": {"all_": ["auto-scheduled"]}}
    return FlowRunFilter.model_validate(conditions | more)
