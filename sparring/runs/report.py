"""The report that a training run posts in Prefect, however it ends."""

import contextlib
import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from sparring.core.errors import Cancelled
from sparring.core.redaction import redact
from sparring.judges.ladder import ELO
from sparring.judges.ratings import CrossTable
from sparring.recipes.recipe import Recipe
from sparring.registry import markdown, pages
from sparring.registry.connection import ui_address
from sparring.registry.curves import HOURS
from sparring.registry.evidence import why_no_production, why_stuck
from sparring.registry.lineage import Lineage
from sparring.registry.models import Registry
from sparring.registry.names import PRODUCTION, STAGING
from sparring.registry.versions import Version
from sparring.runs.chart import Curve, chart
from sparring.runs.prefect_run import give_up_on_prefect_if_down, post
from sparring.runs.round import Candidate

logger = logging.getLogger(__name__)

_PROMOTIONS_SHOWN = 8


class Report:
    def __init__(self, recipe: Recipe, registry: Registry, lineage: Lineage) -> None:
        self._recipe = recipe
        self._registry = registry
        self._lineage = lineage
        staging = lineage.stage(STAGING)
        self._first_step = staging.origin.steps if staging else 0
        self.games = self.steps = self.valid_rounds = 0
        self.from_agents: Counter[str] = Counter()
        # By step of the pipeline.
        self.seconds: dict[str, float] = defaultdict(float)
        # By judge, the MLflow metric that holds its scores.
        self.curve_names: dict[str, str] = {}
        self.cross_table: CrossTable | None = None
        self._worker_seconds: dict[str, float] = defaultdict(float)
        self._promoted: list[int] = []
        self._last_verdict: tuple[int, dict[str, Any]] | None = None

    def add_round(self, candidate: Candidate) -> None:
        round_ = candidate.round_
        self.valid_rounds += 1
        self.games += sum(shard.games for shard in candidate.shards)
        self.steps += candidate.steps
        for step in ("self-play", "training", "validation"):
            self.seconds[step] += round_.seconds[step]
        self.from_agents += candidate.from_agents
        for use, seconds in round_.worker_seconds().items():
            self._worker_seconds[use] += seconds

    def add_verdict(self, version: Version, evidence: dict[str, Any]) -> None:
        self._last_verdict = version.number, evidence
        if evidence["outcome"] == "promoted":
            self._promoted.append(version.number)

    def shares(self) -> dict[str, float]:
        """Of the workers' time in rounds."""
        total = sum(self._worker_seconds.values())
        return {use: seconds / total for use, seconds in self._worker_seconds.items()}

    @contextlib.contextmanager
    def posted(self) -> Iterator["Report"]:
        ending = "**Stopped** before its end. Finished rounds are kept."
        try:
            yield self
            ending = ""
        except Cancelled:
            raise
        except Exception as error:
            ending = f"**Failed:** {markdown.text(redact(str(error)))}"
            give_up_on_prefect_if_down()
            raise
        finally:
            try:
                post("report", self._lineage.model, self._write(ending))
            except Exception:
                logger.warning("The report could not be written", exc_info=True)

    def _write(self, ending: str) -> str:
        parts = [self._title(), ending, *self._stages()]
        if self._last_verdict:
            number, evidence = self._last_verdict
            section = pages.evidence_section(evidence, markdown.table)
            parts += [f"### Last verdict, on v{number}", section]
        if curves := self._curves():
            parts.append(f"![Strength against training]({chart(curves, self._first_step)})")
        parts += self._validation() + self._times()
        if self.cross_table:
            section = pages.cross_table_section(self.cross_table, markdown.table)
            parts += ["### Cross-table", section]
        return "\n\n".join(filter(None, parts))

    def _title(self) -> str:
        promoted = [f"v{number}" for number in self._promoted]
        if len(promoted) > _PROMOTIONS_SHOWN:
            promoted = ["...", *promoted[-_PROMOTIONS_SHOWN:]]
        listed = ", ".join(promoted) or "nothing"
        return f"## {markdown.text(self._lineage.model)}: promoted {listed}"

    def _stages(self) -> list[str]:
        model = self._lineage.model
        stages = self._registry.stages(model)
        held = " and ".join(f"{stage} is v{number}" for stage, number in stages.items() if number)
        parts = [" ".join([f"Now {held or 'there is no version'}.", *self._links(stages)])]
        versions = self._registry.versions(model)
        if stuck := why_stuck(versions, self._lineage.stage(STAGING)):
            parts.append(f"**Stuck.** {markdown.text(stuck)}")
        if not stages[PRODUCTION]:
            why = why_no_production(versions)
            parts.append(f"There is no production version. {markdown.text(why)}")
        return parts

    def _validation(self) -> list[str]:
        rounds = "1 round" if self.valid_rounds == 1 else f"{self.valid_rounds:,} rounds"
        parts = [
            "### Validation",
            f"{rounds} passed every check: {self.games:,} games ({self.steps:,} steps).",
        ]
        if counts := self.from_agents:
            parts.append(
                f"Outside agents played {counts['used']:,} of them. Of their shards, "
                f"{counts['stale']:,} came too late and {counts['refused']:,} failed a check."
            )
        return parts

    def _times(self) -> list[str]:
        rows = [[step, f"{seconds:,.1f}"] for step, seconds in self.seconds.items()]
        parts = [
            "### Time in each step",
            markdown.table(["Step", "Seconds at work"], rows),
            "Self-play, training and validation work side by side, and beside the other steps of "
            "the round before.",
        ]
        if shares := ", ".join(f"{use} {share:.1%}" for use, share in self.shares().items()):
            parts.append(f"The workers' time in rounds: {shares}.")
        return parts

    def _curves(self) -> list[Curve]:
        production = self._lineage.stage(PRODUCTION)
        served = production.origin.steps if production else None
        curves = []
        for name in self._recipe.progress_judges():
            metric = self.curve_names.get(name)
            if metric and (points := self._lineage.curves.points(metric)):
                _, part = self._recipe.judges[name]
                judge = self._recipe.make_judge(part)
                better = "higher" if judge.higher_is_better else "lower"
                title = f"{name}, in {judge.own_unit or judge.game.unit} ({better} is better)"
                curve = Curve(title, points, served)
                if judge.own_unit == ELO:
                    names = HOURS, f"interval/{metric}-low", f"interval/{metric}-high"
                    curve = Curve(
                        *curve[:3], *(dict(self._lineage.curves.points(n)) for n in names)
                    )
                curves.append(curve)
        return curves

    def _links(self, stages: dict[str, int | None]) -> list[str]:
        address = ui_address()
        if not address:
            return []
        model, run = self._lineage.model, self._lineage.curves.run
        links = {"model": pages.model_link(model), "curves": pages.run_link(run, "model-metrics")}
        for stage in (PRODUCTION, STAGING):
            if number := stages[stage]:
                links[f"v{number}"] = pages.version_link(model, number)
        return ["In MLflow:", ", ".join(f"[{k}]({address}/{link})" for k, link in links.items())]
