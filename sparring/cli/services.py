"""The commands that start and stop the services, and schedule runs on them."""

import os
import shlex
from typing import Any

import click

from sparring.cli.command import Report, Result, WholeNumber, command, run_options
from sparring.core.errors import InputError, SparringError
from sparring.infra import progress

FLOWS = ("improve", "generate", "evaluate", "compare", "rollback", "tidy", "benchmark")
_PORT = WholeNumber(1, 65_535)
_PORT_HELP = "default: as last time, at first {}, or any that is free"


@command
@click.option("--prefect-port", type=_PORT, metavar="PORT", help=_PORT_HELP.format(4200))
@click.option("--mlflow-port", type=_PORT, metavar="PORT", help=_PORT_HELP.format(5000))
def up(prefect_port: int | None, mlflow_port: int | None) -> Report:
    """Start Prefect, a worker and MLflow, and leave them running."""
    result = _start_services({"prefect": prefect_port, "mlflow": mlflow_port})
    lines = [] if result["started"] else ["Already up."]
    lines += [f"Prefect  {result['prefect']}", f"MLflow   {result['mlflow']}"]
    advice = [*_login_lines(result), 'Next: sparring deploy leduc --cron "0 1 * * *" --budget 5h']
    return Report(result, "\n".join(lines), "\n".join(advice))


@command
def down() -> Report:
    """Stop what `up` started, and the runs that its worker started."""
    from sparring.infra.services.up import shut_down

    progress.show("stopping the services")
    stopped = shut_down()
    text = f"Stopped: {', '.join(stopped)}." if stopped else "Nothing was up."
    return Report({"stopped": stopped}, text)


@command
def doctor() -> Report:
    """Report cores, GPU, disk, ports and versions."""
    from sparring.cli.doctor import doctor_lines, examine

    result = examine()
    return Report(result, "\n".join(doctor_lines(result)))


@command
@run_options()
@click.option("--cron", metavar="FIELDS", help='like "0 1 * * *", each night at one')
@click.option("--every", "--interval", "every", metavar="TIME", help="like 6h; in place of --cron")
@click.option("--timezone", metavar="ZONE", help="default: this machine's")
@click.option(
    "--flow",
    type=click.Choice(FLOWS),
    default="improve",
    metavar="FLOW",
    help=f"the one to set up: {', '.join(FLOWS)}; default: improve",
)
@click.option(
    "--notify", metavar="TYPE/NAME", help="a Prefect notification block, told of failures"
)
def deploy(
    cron: str | None,
    every: str | None,
    timezone: str | None,
    flow: str,
    notify: str | None,
    **run: Any,
) -> Report:
    """Make a model's Prefect deployments, and schedule one of them."""
    from sparring.infra.services.prefect_server import require_reachable, use_standing_server
    from sparring.recipes.files import anchored_override, anchored_source
    from sparring.registry.connection import registry_exists
    from sparring.registry.models import Registry
    from sparring.runs.request import Request
    from sparring.schedules.timetable import Timetable

    if cron is not None and every is not None:
        raise InputError("Give --cron or --every, not both.")
    timetable = Timetable.read(cron, every, timezone)
    request = Request(**run)
    _refuse_unused_options(flow, run)
    if flow == "rollback" and (timetable.cron or timetable.seconds):
        raise InputError("A rollback cannot be scheduled: each run would undo one more promotion.")
    if not use_standing_server():
        raise SparringError("No Prefect server is running. Start one: sparring up")
    progress.show("deploying")
    require_reachable()
    # Better to hear it now than from a failed run in the morning.
    if flow in ("improve", "generate") and registry_exists():
        request.continued(Registry())
    run["recipe"] = anchored_source(run["recipe"])
    run["settings"] = list(map(anchored_override, run["settings"]))

    from sparring.schedules.deploy import deploy as make_deployments

    ids = make_deployments(request.model, run, flow, timetable, notify)
    result = {
        "model": request.model,
        "deployments": {name: str(each) for name, each in ids.items()},
        "cron": timetable.cron,
        "interval_seconds": timetable.seconds,
        "timezone": timetable.timezone,
    }
    if timetable.cron:
        when = f'at "{timetable.cron}" ({timetable.timezone})'
    elif timetable.seconds:
        when = f"every {every} ({timetable.timezone})"
    else:
        when = "only when asked"
    chosen = f"{flow}/{request.model}"
    others = ", ".join(name for name in ids if name != chosen)
    advice = f"To run it now: prefect deployment run {chosen}"
    return Report(result, f"{chosen} runs {when}.\nAlso deployed: {others}", advice)


def _refuse_unused_options(flow: str, run: Result) -> None:
    if flow in ("improve", "generate"):
        return
    unused = ["rounds", "budget"]
    if flow not in ("evaluate", "compare"):
        unused += ["actors", "seed"]
    for option in unused:
        if run[option] is not None:
            raise InputError(f"--{option} means nothing to the {flow} flow.")


def _start_services(ports: dict[str, int | None]) -> Result:
    from sparring.infra.services import up as services
    from sparring.infra.services.logins import SERVER_VARIABLES, client_variables, generated_login
    from sparring.infra.services.postgres import is_postgres, require_prefect_database
    from sparring.infra.services.prefect_server import require_reachable, use_standing_server
    from sparring.registry.connection import configured_uri, connect, ui_address

    if services.is_users_own("prefect", services.Services.read(), ports["prefect"]):
        use_standing_server()
        require_reachable()
    else:
        require_prefect_database()
    has_database = is_postgres(configured_uri() or "")
    if has_database:
        connect()
    running, started = services.start(ports)
    prefect, mlflow = running.url("prefect"), running.url("mlflow")
    variables = {"PREFECT_API_URL": f"{prefect}/api"} if prefect else {}
    # Exported in place of the database's address, it would give the next `up` an empty registry.
    if mlflow and not has_database:
        variables["MLFLOW_TRACKING_URI"] = mlflow
    logins: dict[str, str | None] = {}
    for name in filter(running.url, SERVER_VARIABLES):
        login = running.login(name)
        # The user's own may open other things too, and is never repeated.
        logins[name] = None
        if login and login == generated_login():
            logins[name] = login
            variables |= client_variables(name, login)
    if mlflow and not logins["mlflow"]:
        variables["MLFLOW_TRACKING_USERNAME"] = str(running.login("mlflow")).partition(":")[0]
    return {
        "started": started,
        "prefect": prefect or "at PREFECT_API_URL",
        "mlflow": mlflow or ui_address() or "at MLFLOW_TRACKING_URI",
        "logins": logins,
        "environment": variables,
        "pids": {name: process.pid for name, process in running.processes.items()},
    }


def _login_lines(result: Result) -> list[str]:
    """How to get into the servers that `up` has started: in a browser, and from a shell."""
    from sparring.infra.services.logins import SERVER_VARIABLES

    logins, environment = result["logins"], result["environment"]
    exports = [f"{name}={shlex.quote(value)}" for name, value in environment.items()]
    lines = []
    if logins.get("prefect"):
        lines.append(f"Log in to Prefect with {logins['prefect']}")
    elif "prefect" in logins:
        lines.append("Log in to Prefect with the user:password that you set.")
        if os.environ.get(SERVER_VARIABLES["prefect"]):
            exports.append(f'PREFECT_API_AUTH_STRING="${SERVER_VARIABLES["prefect"]}"')
    if "mlflow" in logins:
        user = environment["MLFLOW_TRACKING_USERNAME"]
        password = environment.get("MLFLOW_TRACKING_PASSWORD", "that you set.")
        lines.append(f"Log in to MLflow as {user}, with the password {password}")
    if exports:
        lines.append("For the prefect and mlflow commands:")
        lines += [f"  export {each}" for each in sorted(exports)]
    return lines
