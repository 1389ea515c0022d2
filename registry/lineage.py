"""What a trainer writes to the registry: its model's versions, and the gate's verdicts on them."""

import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any

from sparring.bundle import Bundle
from sparring.infra.store import Store
from sparring.judges.ratings import CrossTable
from sparring.recipes.writing import annotated_toml
from sparring.registry import pages
from sparring.registry.connection import plain_errors
from sparring.registry.curves import Curves
from sparring.registry.evidence import grounds
from sparring.registry.flavor import FLAVOR, FLAVOR_TAG, add_flavor, write_flavor
from sparring.registry.history import now
from sparring.registry.models import Registry
from sparring.registry.names import PRODUCTION, STAGING
from sparring.registry.retention import KEEP_CHAMPIONS
from sparring.registry.stages import Stages
from sparring.registry.versions import ACTING, Origin, Version

CROSS_TABLE_FORMAT = 1


class Lineage:
    """Only the holder of the model's trainer lock makes one."""

    def __init__(self, registry: Registry, store: Store, model: str) -> None:
        self._registry, self._client, self.model = registry, registry.client, model
        self.curves = Curves(registry, store, model)
        self._stages = Stages(registry, store, model)
        # Where this trainer last saw the stages, so that it reads the history only if they move.
        self._seen: dict[str, int | None] = {}
        self.champions: list[int] = []
        self.notice_moves()
        if production := self.stage(PRODUCTION):
            add_flavor(registry, production)

    def stage(self, name: str) -> Version | None:
        return self._registry.version(self.model, name)

    def notice_moves(self) -> None:
        if self._registry.stages(self.model) != self._seen:
            history = self._stages.settle()
            self._seen, self.champions = history.stages, history.champions()[:KEEP_CHAMPIONS]

    def fork(self, parent: Version | None) -> int:
        """0 for the usual next round. After a rollback, a number that gives it other seeds."""
        newest = self._registry.newest(self.model)
        if newest is None or self._stranded(newest) or (parent and parent.number == newest.number):
            return 0
        return newest.number

    def publish(
        self, bundle: Bundle, origin: Origin, data: pages.Data | None = None, acting: str = ""
    ) -> Version | None:
        """Registers and stages a version. None if a person has moved `staging` off its parent."""
        self.notice_moves()
        if (self._seen[STAGING] or 0) != origin.parent:
            return None
        run, folder = self.curves.run, f"versions/{origin.round:06}-{origin.sha256[:12]}"

        def link(file: str) -> str:
            return pages.run_link(run, f"artifacts/{folder}/{file}")

        page = pages.version_page(self.model, origin, bundle.recipe, link, data)
        with plain_errors():
            with tempfile.TemporaryDirectory() as local:
                bundle.write(Path(local))
                write_flavor(Path(local))
                Path(local, "recipe.toml").write_text(annotated_toml(bundle.recipe), "utf-8")
                for name, picture in data.pictures.items() if data else ():
                    Path(local, name).write_bytes(picture)
                self._client.log_artifacts(run.run_id, local, folder)
            with self._stages.lock():
                if (self._registry.stages(self.model)[STAGING] or 0) != origin.parent:
                    return None
                version = self._registry.newest(self.model)
                if version is None or version.removed or not version.origin.same_round(origin):
                    tags = origin.to_tags() | {FLAVOR_TAG: FLAVOR}
                    tags |= {ACTING: acting} if acting else {}
                    made = self._client.create_model_version(
                        self.model, f"{run.artifact_uri}/{folder}", run.run_id, tags, None, page
                    )
                    version = Version.from_mlflow(made)
                self._stages.point(STAGING, version)
                self._registry.tag(version, "staged", now())
                self._seen[STAGING] = version.number
        return version

    def record_verdict(
        self, version: Version, champion: Version | None, evidence: dict[str, Any], promote: bool
    ) -> dict[str, Any]:
        """Stores the evidence, then acts on it. Gives it back with what came of it: it is `void`
        if a stage has been moved, and a model that is `pinned` promotes nothing."""
        with plain_errors(), self._stages.lock():
            expected = {STAGING: version.number, PRODUCTION: champion and champion.number}
            stands = self._registry.stages(self.model) == expected
            pinned = self._stages.pinned() is not None
            promoted = promote and stands and not pinned
            outcome = "promoted" if promoted else "not promoted"
            evidence = evidence | {
                "time": now(),
                "champion": expected[PRODUCTION],
                "void": not stands,
                "pinned": pinned,
                "outcome": f"{outcome}, as the model is pinned" if promote and pinned else outcome,
            }
            self._registry.tag(version, "evidence", json.dumps(evidence))
            self._registry.tag(version, "verdict", evidence["verdict"] if stands else "void")
            if promoted:
                self._stages.move("gate", version, [PRODUCTION], grounds(evidence))
                self._seen[PRODUCTION] = version.number
                self.champions = [version.number, *self.champions][:KEEP_CHAMPIONS]
            page = self._client.get_model_version(self.model, str(version.number)).description
            page = pages.with_verdict(page or "", evidence)
            self._client.update_model_version(self.model, str(version.number), page)
        return evidence

    def record_cross_table(self, table: CrossTable, numbers: list[int]) -> None:
        run, stored = self.curves.run, {"format": CROSS_TABLE_FORMAT} | dataclasses.asdict(table)
        with plain_errors():
            self._client.log_dict(run.run_id, stored, "cross-table.json")
            versions = [self._registry.require(self.model, number) for number in numbers]
            page = self._registry.require_model(self.model).description or ""
            page = pages.model_page(page, pages.run_link(run, "model-metrics"), versions, table)
            self._client.update_registered_model(self.model, page)

    def _stranded(self, version: Version) -> bool:
        """Registered by a run that was killed before it could move `staging`."""
        return "staged" not in version.tags
