"""A model's one MLflow run: its curves, which go on across calls, and how its last call went."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from sparring.bundles.bundle import sha256
from sparring.core.errors import Cancelled, InputError, SparringError
from sparring.core.redaction import redact
from sparring.infra.store.base import LockLost, Store
from sparring.judges.scores import Score
from sparring.registry.connection import experiment_id, plain_errors
from sparring.registry.models import RUN_TAG, Registry
from sparring.registry.moves import now
from sparring.registry.stages import LOCK_SECONDS
from sparring.registry.versions import Version

EXPERIMENT = "sparring"
# The UI sorts groups of charts by name, capitals first, and puts a bare name's chart last.
STRENGTH = "Strength/"
HOURS = "training/hours"
# MLflow plots against whole steps, so these curves have the minutes of training for steps.
_BY_MINUTE = "Strength by minute/"
_LAST_CALL_TAG = "last_call"


class Curves:
    def __init__(self, registry: Registry, store: Store, model: str) -> None:
        self._registry = registry
        self._client = registry.client
        with plain_errors():
            run = self._client.get_run(_find_or_make_run(registry, store, model))
            if run.info.lifecycle_stage != "active":
                self._client.restore_run(run.info.run_id)
        self.run = run.info
        self._tags = dict(run.data.tags)

    def record_score(self, version: Version, name: str, method: Any, score: Score) -> str:
        """Gives the curve's name. Scores taken by another `method` than the name's first go on
        a curve of their own."""
        text = json.dumps(method, sort_keys=True)
        if self._tags.get(f"judge.{name}", text) != text:
            name = f"{name}-{sha256(text.encode())[:6]}"
        if f"judge.{name}" not in self._tags:
            self._set_tag(f"judge.{name}", text)
        self._registry.tag(version, f"score.{name}", json.dumps(asdict(score)))
        metrics = {STRENGTH + name: score.value, name: score.value}
        if score.n and score.low is not None and score.high is not None:
            metrics |= {f"interval/{name}-low": score.low, f"interval/{name}-high": score.high}
        self.record_metrics(version, metrics)
        self._log({_BY_MINUTE + name: score.value}, round(version.origin.seconds / 60))
        return name

    def record_metrics(self, version: Version, metrics: Mapping[str, float]) -> None:
        self._log(metrics, version.origin.steps)

    def _log(self, metrics: Mapping[str, float], step: int) -> None:
        from mlflow.entities import Metric

        moment = int(time.time() * 1000)
        with plain_errors():
            points = [Metric(key, value, moment, step) for key, value in metrics.items()]
            self._client.log_batch(self.run.run_id, points)

    def points(self, name: str) -> list[tuple[int, float]]:
        """Steps and values, in the order in which they were measured."""
        with plain_errors():
            found = self._client.get_metric_history(self.run.run_id, name)
        return [(each.step, each.value) for each in sorted(found, key=lambda each: each.timestamp)]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Shows whether the model is being trained, and how its last call ended."""
        call = {"started": now(), "ended": None, "outcome": "running", "error": None}
        self._set_tag(_LAST_CALL_TAG, json.dumps(call))
        with plain_errors():
            self._client.update_run(self.run.run_id, "RUNNING")
        status, call["outcome"] = "KILLED", "stopped"
        lost_lock = False
        try:
            yield
            status, call["outcome"] = "FINISHED", "finished"
        except Cancelled:
            raise
        except Exception as error:
            status, call["outcome"] = "FAILED", "failed"
            call["error"] = redact(str(error))[:600]
            lost_lock = isinstance(error, LockLost)
            raise
        finally:
            # A registry that is down must not hide the error that ended the run.
            with contextlib.suppress(SparringError), plain_errors():
                # Nor does a trainer that has lost its lock report on the next one's run.
                if not lost_lock:
                    self._set_tag(_LAST_CALL_TAG, json.dumps(call | {"ended": now()}))
                    self._client.set_terminated(self.run.run_id, status)

    def _set_tag(self, key: str, value: str) -> None:
        with plain_errors():
            self._client.set_tag(self.run.run_id, key, value)
        self._tags[key] = value


def last_call(registry: Registry, model: str) -> dict[str, Any] | None:
    with contextlib.suppress(SparringError, KeyError, ValueError, TypeError), plain_errors():
        run = registry.client.get_run(registry.require_model(model).tags[RUN_TAG])
        call = dict(json.loads(run.data.tags[_LAST_CALL_TAG]))
        # An older Sparring stored errors as they came.
        return call | {"error": call["error"] and redact(call["error"])}
    return None


def _find_or_make_run(registry: Registry, store: Store, name: str) -> str:
    if (model := registry.model(name)) is not None:
        if RUN_TAG not in model.tags:
            raise InputError(f"The registry's {name} is not Sparring's. Use --name.")
        return str(model.tags[RUN_TAG])
    client = registry.client
    with store.lock(".experiment", LOCK_SECONDS, "The registry stayed busy."):
        experiment = experiment_id(client, EXPERIMENT)
    run_id = client.create_run(experiment, run_name=name).info.run_id
    client.create_registered_model(name, tags={RUN_TAG: run_id})
    return str(run_id)
