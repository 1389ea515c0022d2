"""Writing one model's part of the registry: its versions, its stages and its curves."""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sparring.bundle import Bundle, sha256
from sparring.errors import InputError, SparringError
from sparring.infra.store import Store
from sparring.judges.scores import Score
from sparring.registry.connection import artifact_root, plain_errors
from sparring.registry.models import RUN_TAG, Registry
from sparring.registry.names import PRODUCTION, STAGING
from sparring.registry.versions import Origin, Version

EXPERIMENT = "sparring"
_LOCK_SECONDS = 60


class Lineage:
    """Only the holder of the model's trainer lock makes one."""

    def __init__(self, registry: Registry, store: Store, model: str) -> None:
        self._registry, self._client, self._store = registry, registry.client, store
        self.model = model
        with plain_errors():
            self._run = self._client.get_run(self._find_or_make_run())
            if self._run.info.lifecycle_stage != "active":
                self._client.restore_run(self._run.info.run_id)
        self._run_id: str = self._run.info.run_id

    def stage(self, name: str) -> Version | None:
        return self._registry.version(self.model, name)

    def fork(self, parent: Version | None) -> int:
        """0 for the usual next round. After a rollback, a number that gives it other seeds."""
        newest = self._registry.newest(self.model)
        if newest is None or self._stranded(newest) or (parent and parent.number == newest.number):
            return 0
        return newest.number

    def publish(self, bundle: Bundle, origin: Origin) -> Version | None:
        """Registers and stages a version. None if a person has moved `staging` off its parent."""
        folder = f"versions/{origin.round:06}-{origin.sha256[:12]}"
        with plain_errors():
            with tempfile.TemporaryDirectory() as local:
                bundle.write(Path(local))
                self._client.log_artifacts(self._run_id, local, folder)
            with self._aliases():
                if (self._registry.stages(self.model)[STAGING] or 0) != origin.parent:
                    return None
                version = self._registry.newest(self.model)
                if version is None or not version.origin.same_round(origin):
                    source = f"{self._run.info.artifact_uri}/{folder}"
                    made = self._client.create_model_version(
                        self.model, source, self._run_id, tags=origin.to_tags()
                    )
                    version = Version.from_mlflow(made)
                self._client.set_registered_model_alias(self.model, STAGING, str(version.number))
                self._tag(version, "staged", _now())
        return version

    def record_verdict(
        self, version: Version, champion: Version | None, evidence: dict[str, Any], promote: bool
    ) -> bool:
        """Stores the evidence, then acts on it. False if it is void: a stage has been moved."""
        with plain_errors(), self._aliases():
            expected = {STAGING: version.number, PRODUCTION: champion and champion.number}
            stands = self._registry.stages(self.model) == expected
            stamped = {"time": _now(), "champion": expected[PRODUCTION], "void": not stands}
            self._tag(version, "evidence", json.dumps(evidence | stamped))
            self._tag(version, "verdict", evidence["verdict"] if stands else "void")
            if promote and stands:
                self._client.set_registered_model_alias(self.model, PRODUCTION, str(version.number))
        return stands

    def record_score(self, version: Version, name: str, method: Any, score: Score) -> None:
        """Scores taken by another `method` than the name's first go on a curve of their own."""
        text, key = json.dumps(method, sort_keys=True), f"judge.{name}"
        with plain_errors():
            if key not in self._run.data.tags:
                self._client.set_tag(self._run_id, key, text)
                self._run = self._client.get_run(self._run_id)
            if self._run.data.tags[key] != text:
                name = f"{name}-{sha256(text.encode())[:6]}"
                self._client.set_tag(self._run_id, f"judge.{name}", text)
            self._tag(version, f"score.{name}", json.dumps(asdict(score)))
        metrics = {name: score.value}
        if score.n and score.low is not None and score.high is not None:
            metrics |= {f"interval/{name}-low": score.low, f"interval/{name}-high": score.high}
        self.record_metrics(version, metrics)

    def record_metrics(self, version: Version, metrics: Mapping[str, float]) -> None:
        from mlflow.entities import Metric

        now, step = int(time.time() * 1000), version.origin.steps
        with plain_errors():
            self._client.log_batch(
                self._run_id, [Metric(k, v, now, step) for k, v in metrics.items()]
            )

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Shows in MLflow whether the model is being trained, and how its last run ended."""
        with plain_errors():
            self._client.update_run(self._run_id, "RUNNING")
        status = "KILLED"
        try:
            yield
            status = "FINISHED"
        except Exception:
            status = "FAILED"
            raise
        finally:
            # A registry that is down must not hide the error that ended the run.
            with contextlib.suppress(SparringError), plain_errors():
                self._client.set_terminated(self._run_id, status)

    def _stranded(self, version: Version) -> bool:
        """Registered by a run that was killed before it could move `staging`."""
        return "staged" not in version.tags

    def _tag(self, version: Version, key: str, value: str) -> None:
        self._client.set_model_version_tag(self.model, str(version.number), key, value)

    def _aliases(self) -> AbstractContextManager[None]:
        busy = f"Another command has been moving the stages of {self.model} for a minute."
        return self._store.lock(f"{self.model}.stages", _LOCK_SECONDS, busy)

    def _find_or_make_run(self) -> str:
        if (model := self._registry.model(self.model)) is not None:
            if RUN_TAG not in model.tags:
                raise InputError(f"The registry's {self.model} is not Sparring's. Use --name.")
            return str(model.tags[RUN_TAG])
        with self._store.lock(".experiment", _LOCK_SECONDS, "The registry stayed busy."):
            if experiment := self._client.get_experiment_by_name(EXPERIMENT):
                experiment_id = experiment.experiment_id
            else:
                experiment_id = self._client.create_experiment(EXPERIMENT, artifact_root())
        run_id = self._client.create_run(experiment_id, run_name=self.model).info.run_id
        self._client.create_registered_model(self.model, tags={RUN_TAG: run_id})
        return str(run_id)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
