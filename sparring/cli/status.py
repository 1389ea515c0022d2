"""`status` and `history`: where models stand, how they got there, and what runs next."""

from collections.abc import Iterator
from datetime import datetime

from sparring.cli.command import Result, counted
from sparring.cli.schedules import read_schedules
from sparring.core.errors import InputError
from sparring.core.text import printable
from sparring.infra.home import home
from sparring.infra.services.up import Services
from sparring.infra.store.opening import open_store
from sparring.registry.connection import registry_exists
from sparring.registry.curves import last_call
from sparring.registry.evidence import grounds, score_text, why_no_production, why_stuck
from sparring.registry.history import History
from sparring.registry.markdown import aligned
from sparring.registry.models import Registry, no_such_model
from sparring.registry.moves import PIN_TAG, Move
from sparring.registry.names import PRODUCTION, STAGING
from sparring.registry.players import open_registry
from sparring.registry.versions import Version

RECENT_MOVES = 3
_UNTRAINED: Result = dict.fromkeys([STAGING, PRODUCTION, "why_no_production", "pinned", "last_run"])
_UNTRAINED |= {"stuck": None, "versions": [], "details": {}, "moves": []}


def read_status(model: str | None) -> Result:
    registry = Registry() if registry_exists() else None
    names = registry.models() if registry else []
    services = Services.read()
    schedules = read_schedules(services)
    # A model whose first run has not got as far as the registry has only its schedule.
    known = sorted({*names, *(schedules or ())})
    if model is not None and model not in known:
        raise InputError(no_such_model(model, known))
    models = {}
    for name in [model] if model else known:
        found = _model_status(registry, name) if registry and name in names else _UNTRAINED
        models[name] = found | {"schedule": None if schedules is None else schedules.get(name, {})}
    addresses = {name: services.url(name) for name in ("prefect", "mlflow")}
    return {"home": str(home()), "models": models, "services": addresses}


def read_history(model: str) -> Result:
    registry = open_registry(model)
    registry.require_model(model)
    history = History(registry, model)
    return {
        "model": model,
        **history.stages,
        "moves": list(map(_move, history.moves)),
        "rolled_back": sorted(history.rolled_back()),
    }


def status_lines(result: Result) -> Iterator[str]:
    for name, model in result["models"].items():
        pinned = f", pinned ({printable(model['pinned'])})" if model["pinned"] else ""
        yield f"{name}: {counted(len(model['versions']), 'version')}{pinned}"
        rows = [*_stage_rows(name, model), *_run_rows(model)]
        for index, line in enumerate(moves_table(model["moves"]).splitlines()):
            rows.append(("last moves" if index == 0 else "", line))
        for line in aligned(rows).splitlines():
            yield f"  {line}"
    addresses = [address for address in result["services"].values() if address]
    if addresses:
        yield f"Services are up: {', '.join(addresses)}"


def moves_table(moves: list[Result]) -> str:
    rows = []
    for move in moves:
        changes = [
            f"{stage} {_name(move['before'][stage])} -> {_name(move['after'][stage])}"
            for stage in (PRODUCTION, STAGING)
            if stage in move["after"]
        ]
        rows.append((_local(move["time"]), move["action"], ", ".join(changes), move["reason"]))
    return aligned(rows)


def _stage_rows(name: str, model: Result) -> Iterator[tuple[str, str]]:
    if model["why_no_production"]:
        yield PRODUCTION, f"none. {model['why_no_production']}"
    for stage in (PRODUCTION, STAGING):
        details = model["details"].get(stage)
        if not details:
            continue
        if stage == STAGING and model[STAGING] == model[PRODUCTION]:
            yield stage, "the same"
            continue
        yield stage, f"{name}@{model[stage]}, {details['steps']:,} steps"
        scores = [(judge, score_text(score)) for judge, score in details["scores"].items()]
        for line in aligned(scores).splitlines():
            yield "", line
        if stage == STAGING and details["evidence"]:
            yield "", grounds(details["evidence"])


def _run_rows(model: Result) -> Iterator[tuple[str, str]]:
    last, schedule = model["last_run"], model["schedule"]
    if model["stuck"]:
        yield "stuck", model["stuck"]
    if last:
        error = f": {last['error']}" if last["error"] else ""
        yield "last run", f"began {_local(last['started'])}, {last['outcome']}{error}"
    if schedule is None:
        yield "next run", "unknown: Prefect did not answer"
        return
    failed = schedule.get("failed")
    if failed:
        yield "deployment", f"its run of {_local(failed['time'])} failed: {failed['reason']}"
    if schedule.get("next"):
        yield "next run", _local(schedule["next"])


def _model_status(registry: Registry, name: str) -> Result:
    history = History(registry, name)
    held = {stage: history.versions.get(number or 0) for stage, number in history.stages.items()}
    call = last_call(registry, name)
    if call and call["outcome"] == "running" and not open_store().is_locked(f"{name}.trainer"):
        call["outcome"] = "killed"
    versions = list(history.versions.values())
    return history.stages | {
        "why_no_production": None if history.stages[PRODUCTION] else why_no_production(versions),
        "stuck": why_stuck(versions, held[STAGING]),
        "versions": [number for number, version in history.versions.items() if not version.removed],
        "details": {stage: _details(version) for stage, version in held.items() if version},
        "pinned": registry.require_model(name).tags.get(PIN_TAG),
        "moves": list(map(_move, history.moves[-RECENT_MOVES:])),
        "last_run": call,
    }


def _details(version: Version) -> Result:
    return {
        "round": version.origin.round,
        "steps": version.origin.steps,
        "hours": version.origin.seconds / 3600,
        "phase": version.origin.phase,
        "verdict": version.tags.get("verdict"),
        "scores": version.scores,
        "evidence": version.evidence,
    }


def _move(move: Move) -> Result:
    return {key: getattr(move, key) for key in ("time", "action", "before", "after", "reason")}


def _name(number: int | None) -> str:
    return f"v{number}" if number else "none"


def _local(time: str | None) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M}" if time else "(unknown)"
