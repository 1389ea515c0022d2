"""What a trainer writes to the registry: its model's versions, and the gate's verdicts on them."""

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sparring.bundles.bundle import Bundle
from sparring.core.formats import Format
from sparring.infra.store.base import Store
from sparring.judges.ratings import CrossTable
from sparring.recipes.sections import Keep
from sparring.recipes.writing import annotated_toml
from sparring.registry import pages
from sparring.registry.connection import plain_errors
from sparring.registry.curves import Curves
from sparring.registry.evidence import grounds
from sparring.registry.flavor import write_flavor
from sparring.registry.homes import claim_store
from sparring.registry.models import Registry
from sparring.registry.moves import Aliases, moves_to, now
from sparring.registry.names import PRODUCTION, STAGING
from sparring.registry.retention import (
    KEEP_CHAMPIONS,
    arrange_records,
    prune_checkpoints,
    prune_records,
)
from sparring.registry.stages import Stages
from sparring.registry.versions import ACTING, Origin, Version

CROSS_TABLE_FORMAT = Format("cross-table", 1)
_BEGUN = "promotion begun"


class Lineage:
    """Only the holder of the model's trainer lock makes one."""

    def __init__(self, registry: Registry, store: Store, model: str) -> None:
        self.model = model
        self._registry = registry
        self._client = registry.client
        self.curves = Curves(registry, store, model)
        self._store = store
        self._stages = Stages(registry, store, model)
        # By address: MLflow's client caches it by the run's id, which copies of a home share.
        with plain_errors():
            self._files = registry.artifacts(self.curves.run.artifact_uri)
        # Where this trainer last saw the stages.
        self._seen: Aliases = {}
        self.champions: list[int] = []
        # A round that is being played. No records are moved while its own are written.
        self.round_in_play: int | None = None
        self._records_await_moving = False
        claim_store(store, model, self.curves.run.run_id)
        with self._stages.lock():
            self._read_history()
            self._close_interrupted_promotions()

    def stage(self, name: str) -> Version | None:
        return self._registry.version(self.model, name)

    def _notice_moves(self) -> None:
        if self._is_behind():
            with self._stages.lock():
                self._read_history()

    def _is_behind(self) -> bool:
        can_move = self._records_await_moving and self.round_in_play is None
        return can_move or self._registry.stages(self.model) != self._seen

    def staging_has_moved(self) -> bool:
        """By someone else's hand, since the records were last arranged."""
        staging = self._registry.stages(self.model)[STAGING]
        return self._records_await_moving or staging != self._seen[STAGING]

    def next_parent(self) -> Version | None:
        """`staging`, as it was when the records were last arranged."""
        self._notice_moves()
        number = self._seen[STAGING]
        return self._registry.require(self.model, number) if number else None

    def fork(self, parent: Version | None) -> int:
        """0 for the usual next round. After a rollback, a number that gives it other seeds."""
        newest = self._registry.newest(self.model)
        if newest is None or _stranded(newest) or (parent and parent.number == newest.number):
            return 0
        return newest.number

    def publish(
        self, bundle: Bundle, origin: Origin, data: pages.Data | None = None, acting: str = ""
    ) -> Version | None:
        """Registers and stages a version. None if a person has moved `staging` off its parent."""
        self._notice_moves()
        if (self._seen[STAGING] or 0) != origin.parent:
            return None
        run = self.curves.run
        folder = f"versions/{origin.round:06}-{origin.sha256[:12]}"

        def link(file: str) -> str:
            return pages.run_link(run, f"artifacts/{folder}/{file}")

        page = pages.version_page(self.model, origin, bundle.recipe, link, data)
        with plain_errors():
            with tempfile.TemporaryDirectory() as local:
                bundle.write(Path(local))
                write_flavor(Path(local))
                Path(local, "recipe.toml").write_text(annotated_toml(bundle.recipe), "utf-8")
                if data:
                    for name, picture in data.pictures.items():
                        Path(local, name).write_bytes(picture)
                self._files.log_artifacts(local, folder)
            with self._stages.lock():
                if (self._registry.stages(self.model)[STAGING] or 0) != origin.parent:
                    return None
                version = self._registry.newest(self.model)
                if version is None or version.removed or not version.origin.same_round(origin):
                    tags = origin.to_tags()
                    if acting:
                        tags[ACTING] = acting
                    made = self._client.create_model_version(
                        self.model, f"{run.artifact_uri}/{folder}", run.run_id, tags, None, page
                    )
                    version = Version.from_mlflow(made)
                self._stages.move("round", version, [STAGING], "")
                self._seen[STAGING] = version.number
        return version

    def record_verdict(
        self, version: Version, champion: Version | None, evidence: dict[str, Any], promote: bool
    ) -> dict[str, Any]:
        """Stores the evidence, then acts on it. Gives it back with what came of it: it is `void`
        if a stage has been moved, and a model that is `pinned` promotes nothing."""
        with plain_errors(), self._caught_up():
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
            # So that a kill leaves no evidence of a promotion that was never made.
            begun = evidence | {"outcome": _BEGUN} if promoted else evidence
            self._registry.tag(version, "evidence", json.dumps(begun))
            self._registry.tag(version, "verdict", evidence["verdict"] if stands else "void")
            if promoted:
                self._stages.move("gate", version, [PRODUCTION], grounds(evidence))
                self._registry.tag(version, "evidence", json.dumps(evidence))
                self._seen[PRODUCTION] = version.number
                self.champions = [version.number, *self.champions][:KEEP_CHAMPIONS]
            page = self._client.get_model_version(self.model, str(version.number)).description
            page = pages.with_verdict(page or "", evidence)
            self._client.update_model_version(self.model, str(version.number), page)
        return evidence

    def record_cross_table(self, table: CrossTable, numbers: list[int]) -> None:
        run = self.curves.run
        stored = CROSS_TABLE_FORMAT.stamp(dataclasses.asdict(table))
        with plain_errors(), tempfile.TemporaryDirectory() as local:
            Path(local, "cross-table.json").write_text(json.dumps(stored, indent=2))
            self._files.log_artifacts(local)
            versions = [self._registry.require(self.model, number) for number in numbers]
            page = self._registry.require_model(self.model).description or ""
            page = pages.model_page(page, pages.run_link(run, "model-metrics"), versions, table)
            self._client.update_registered_model(self.model, page)

    def tidy(self, keep: Keep) -> None:
        """Keeps disk use bounded, and clears what killed runs left behind."""
        # Under the lock, so that no rollback comes between choosing and deleting.
        with self._caught_up():
            if self._records_await_moving:
                return
            staging = self.stage(STAGING)
            line = [staging]
            while len(line) < keep.checkpoints and line[-1] and line[-1].origin.parent:
                line.append(self._registry.version(self.model, line[-1].origin.parent))
            left_behind = self._history.left_behind(keep.set_aside)
            others = [
                self._registry.version(self.model, n) for n in {*self.champions, *left_behind}
            ]
            kept = [*line, *others, self.stage(PRODUCTION), self._registry.newest(self.model)]
            run = self.curves.run.run_id
            wanted = [version for version in kept if version]
            prune_checkpoints(self._registry, self._store, self.model, run, wanted)
            waiting = {n for number in left_behind for n in self._history.ancestry(number)}
            prune_records(self._store, self.model, staging, keep, waiting, self.round_in_play)

    @contextlib.contextmanager
    def _caught_up(self) -> Iterator[None]:
        """Holds the lock of the stages, with every move by others known."""
        with self._stages.lock():
            if self._is_behind():
                self._read_history()
            yield

    def _read_history(self) -> None:
        """It takes longer with each version, so it is read only when others have moved a stage."""
        self._history = self._stages.settle_under_lock()
        staging = self._history.require_staging()
        if self.round_in_play is not None:
            self._records_await_moving |= self._history.stages[STAGING] != self._seen[STAGING]
        else:
            if staging:
                arrange_records(self._store, self._history, staging)
            self._records_await_moving = False
        self._seen = dict(self._history.stages)
        self.champions = self._history.champions()[:KEEP_CHAMPIONS]

    def _close_interrupted_promotions(self) -> None:
        won = {move.after[PRODUCTION] for move in self._history.moves if move.action == "gate"}
        for number, version in self._history.versions.items():
            if (evidence := version.evidence) and evidence.get("outcome") == _BEGUN:
                outcome = "promoted" if number in won else "not promoted, as the run was killed"
                self._registry.tag(version, "evidence", json.dumps(evidence | {"outcome": outcome}))


def _stranded(version: Version) -> bool:
    """Registered by a run that was killed before it could move `staging`."""
    return not any(move.action == "round" for move in moves_to(version))
