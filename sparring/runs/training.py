"""One training run: what its tasks share, and the bookkeeping between them."""

import contextlib
import functools
import time
import uuid
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, TypeVar, cast

from prefect.futures import PrefectFuture

from sparring.core.arrays import Arrays
from sparring.core.audits import BadRecords
from sparring.core.errors import Diverged
from sparring.core.seeds import derive_seed
from sparring.infra import progress
from sparring.infra.workers.pool import Pool, training_pool
from sparring.infra.workers.worker import CATCH_UP_ROUNDS
from sparring.judges.evaluation import Evaluator
from sparring.judges.plateau import ADVICE, Plateau, next_recipe
from sparring.judges.schedule import Schedule
from sparring.recipes.recipe import Recipe
from sparring.registry.evidence import (
    last_plateau,
    resume_alpha_spending,
    why_no_production,
    why_stuck,
)
from sparring.registry.lineage import Lineage
from sparring.registry.models import Registry
from sparring.registry.names import PRODUCTION, STAGING, model_folder
from sparring.registry.players import fetch_player
from sparring.registry.versions import Version
from sparring.runs.budget import RunBudget
from sparring.runs.intake import Intake
from sparring.runs.prefect_run import RunMonitor, say, this_run
from sparring.runs.report import Report
from sparring.runs.request import Request
from sparring.runs.round import Candidate, Round, RoundSetAside, failed_attempts, results
from sparring.runs.unattended import NothingToGain
from sparring.runs.validation import load_great_expectations

Step = TypeVar("Step", bound=Callable[..., Any])


class Evaluation(NamedTuple):
    """The judges that are due for a version, and whether the gate decides on it."""

    candidate: Version
    judges: list[str]
    gated: bool
    champion: Version | None


def timed(step: str) -> Callable[[Step], Step]:
    """Adds the time of a function, whose first argument is the run, to that step in the report."""

    def decorate(function: Step) -> Step:
        @functools.wraps(function)
        def measured(training: "Training", *arguments: Any, **named: Any) -> Any:
            started = time.monotonic()
            try:
                return function(training, *arguments, **named)
            finally:
                training.report.seconds[step] += time.monotonic() - started

        return cast(Step, measured)

    return decorate


@contextlib.contextmanager
def start_training(request: Request) -> Iterator["Training"]:
    """Locks the model and starts its workers."""
    registry, store = Registry(), request.store
    with request.trainer_lock():
        recipe, changes = request.continued(registry)
        staging = registry.version(request.model, STAGING)
        plateau = last_plateau(registry.versions(request.model) if staging else [], staging)
        if staging and gives_up(recipe, staging.origin.phase, staging.origin.steps, plateau):
            raise NothingToGain(f"{plateau} {ADVICE} To train on as it is, set plateau.go_on.")
        if request.is_picked and staging is None:
            say(recipe.description.replace("\n", "\n  "))
        for change in changes:
            say(f"Changed since the last round: {change}.")
        dataset = request.dataset and request.dataset.without_rolled_back(registry, store)
        overlaps = request.limit.rounds != 1
        with training_pool(recipe, store, dataset, load_great_expectations, True, overlaps) as pool:
            intake = Intake(request.model, recipe, store, pool)
            lineage = Lineage(registry, store, request.model)
            with lineage.curves.running(), Report(recipe, registry, lineage).posted() as report:
                training = Training(request, recipe, registry, pool, intake, lineage, report)
                with training.monitor:
                    lineage.tidy(recipe.keep)
                    yield training


def gives_up(recipe: Recipe, phase: str, steps: int, plateau: Plateau) -> bool:
    """Whether this is a scheduled run of a model that is stuck, with no phase left."""
    stuck = plateau.holds_for(next_recipe(recipe, phase, steps, plateau), steps)
    return stuck and not recipe.plateau.go_on and bool(this_run().auto_scheduled)


class Training:
    def __init__(
        self,
        request: Request,
        recipe: Recipe,
        registry: Registry,
        pool: Pool,
        intake: Intake,
        lineage: Lineage,
        report: Report,
    ) -> None:
        self._request = request
        self.model = request.model
        self.store = request.store
        self._first_recipe = recipe
        # In the phase that the learner is in.
        self.recipe = recipe
        self.registry = registry
        self.pool = pool
        self.intake = intake
        self.lineage = lineage
        self.report = report
        # The version that the learner holds, untouched: 0 is a new learner, None is unknown.
        self._loaded: int | None = None
        self.plateau = Plateau()
        self._announce(self._follow_staging())

        # The budget's clock starts here, after start-up.
        self.budget = RunBudget(request.limit)
        self._seconds_counted = 0
        self.monitor = RunMonitor(self.budget.share_done, pool.cancelled)
        self.schedule = Schedule({name: judging for name, (judging, _) in recipe.judges.items()})
        alpha_spending = resume_alpha_spending(registry.versions(self.model))
        self.evaluator = Evaluator(recipe, pool, alpha_spending, pool.judging_clock)
        self.is_last_round = False
        # Of the round that ended last, until it has been registered and judged.
        self.candidate: Candidate | None = None
        self._in_play: Round | None = None
        # What the tasks have to say in the round's line, by topic.
        self.notes: dict[str, str] = {}
        # By judge, what its last look at one player cost.
        self._look_seconds: dict[str, float] = {}
        self._busy_seconds = 0.0

    @contextlib.contextmanager
    def new_round(self) -> Iterator[Round]:
        self._in_play = round_ = self._next_round()
        self._loaded = None
        self.lineage.round_in_play = round_.number
        self.intake.begin_round()
        round_.intake = self.intake
        try:
            with round_:
                try:
                    yield round_
                finally:
                    self._in_play = self.lineage.round_in_play = None
        except RoundSetAside:
            self.lineage.tidy(self.recipe.keep)
            raise

    def _next_round(self) -> Round:
        """It does not wait for the last one to be registered, and has the same seeds either way."""
        after = self.candidate if self.candidate and not self.candidate.is_registered else None
        folder, ticks = model_folder(self.model), None
        if after:
            parent, number, fork = None, after.round_.number + 1, 0
        else:
            parent = self._follow_staging()
            number, fork = parent.origin.round + 1 if parent else 1, self.lineage.fork(parent)
            self.intake.follow(self.registry, parent)
            if parent is None and self._request.warm_start:
                # Such weights are worth judging and serving soon.
                ticks = -(-self.recipe.self_play.ticks_per_round // 4)
        attempt = failed_attempts(self.store, folder, number)
        return Round(
            self.recipe,
            self.store,
            self.pool,
            folder=folder,
            number=number,
            parent=parent,
            seed=derive_seed(self.recipe.seed, number, attempt, fork),
            learns=True,
            ticks=ticks,
            after=after,
        )

    def await_round(self, round_: Round, *tasks: PrefectFuture[Any]) -> None:
        """Makes a candidate of what self-play, training and validation give."""
        # What a dropped round has learned does not matter, but a process group never recovers.
        ignored = [Diverged] if round_.is_abandoned and len(self.pool.learners) == 1 else []
        with round_.blamed(), contextlib.suppress(*ignored):
            _, trained, validated = results(*tasks)
        self.pool.playing.clear()
        self._busy_seconds += self.pool.take_busy_seconds()
        if round_.is_abandoned:
            return
        if trained.learned.records_sha256 != validated.sha256:
            raise BadRecords("what was validated is what was trained on")
        name = f"{round_.number:06}-{uuid.uuid4().hex[:8]}-{self.lineage.curves.run.run_id}"
        checkpoint = f"{model_folder(self.model)}/checkpoints/{name}"
        seconds = round(self.budget.elapsed) - self._seconds_counted
        self._seconds_counted += seconds
        self.candidate = Candidate(round_, trained, validated, checkpoint, seconds)
        self.report.add_round(self.candidate)
        self.budget.finish_round(round_.play_seconds)

    def next_round_needs_version(self) -> bool:
        """A league is made of versions, a budget needs one by which to time the judges, and a
        phase starts from one."""
        needed = self.recipe.league.size or self.budget.needs_gate_cost
        if self.candidate:
            following = self._recipe_after(self.recipe.phase_name, self.candidate.learned.steps)
            needed = needed or following.phase != self.recipe.phase
        return bool(needed) or self.lineage.staging_has_moved()

    def note_registered(self, candidate: Candidate, version: Version | None) -> None:
        candidate.is_registered, candidate.version = True, version
        self.budget.registration_seconds = time.monotonic() - candidate.round_.ended
        if self._in_play is None:
            self._loaded = version.number if version else None
        elif version is None:
            self._in_play.abandon()
        else:
            self._in_play.parent = version
            self.intake.follow(self.registry, version)

    def plan_next_round(self) -> None:
        budget, version = self.budget, self.candidate.version if self.candidate else None
        if version and budget.needs_gate_cost and not budget.is_last():
            self.reserve_for_gate(_time_judges(self, version))
        self.is_last_round = budget.is_last()
        if self.candidate and not self.is_last_round:
            now = self.recipe.phase_name, self.candidate.learned.steps
            grows = self._recipe_after(*now).changes_since(self.recipe, only_fixed=True)
            # With no time for a new net to catch up, that is left to the next run's start.
            too_late = bool(grows) and not budget.has_room_for(CATCH_UP_ROUNDS)
            self.is_last_round = too_late or gives_up(self._first_recipe, *now, self.plateau)

    def note_test(self, version: Version, gained: bool) -> None:
        steps, was_stuck = version.origin.steps, self.plateau.stuck
        recipe = self._first_recipe.resumed(version.origin.phase, steps)
        self.plateau = self.plateau.after_test(recipe, steps, gained)
        if self.plateau.stuck and not was_stuck:
            say(f"{self.plateau} {ADVICE if self.plateau.last_phase else 'The next phase starts.'}")

    def plan_evaluation(self, version: Version | None) -> Evaluation | None:
        """Picks the judges that are due and have time."""
        if version is None or not (self.is_last_round or self.budget.leaves_room_to_judge()):
            return None
        judges, gated = self.schedule.next_evaluation(self.budget.elapsed, self.is_last_round)
        if not judges:
            return None
        champion = self.lineage.stage(PRODUCTION) if gated else None
        return Evaluation(version, judges, gated, champion)

    def reserve_for_gate(self, look_seconds: dict[str, float]) -> None:
        self._look_seconds |= look_seconds
        has_champion = self.lineage.stage(PRODUCTION) is not None
        self.budget.reserve_for_gate(*self.evaluator.gate_seconds(self._look_seconds, has_champion))

    def finish_round(self, candidate: Candidate) -> None:
        if candidate.version is None:
            say("The round is void: staging was moved while it ran.")
        else:
            line = [f"round {candidate.round_.number}", f"v{candidate.version.number}"]
            line.append(f"{candidate.steps / candidate.round_.play_seconds:,.0f} steps/s")
            if outside := candidate.from_agents["used"]:
                line.append(f"{outside:,} games by agents")
            say("  ".join(filter(None, [*line, *self.notes.values()])))
        self.candidate, self.notes = None, {}
        self.lineage.tidy(self.recipe.keep)

    def summary(self) -> dict[str, Any]:
        total = self.budget.elapsed
        self._busy_seconds += self.pool.take_busy_seconds()
        stages = self.registry.stages(self.model)
        versions = self.registry.versions(self.model)
        why = None if stages[PRODUCTION] else why_no_production(versions)
        from_agents = self.report.from_agents
        return {
            "model": self.model,
            **stages,
            "why_no_production": why,
            "stuck": why_stuck(versions, self.lineage.stage(STAGING)),
            "rounds": self.budget.rounds,
            "steps": self.report.steps,
            "seconds": {"total": total, "orchestration": max(0.0, total - self._busy_seconds)},
            "shares": self.report.shares(),
            "agents": {name: from_agents[name] for name in ("used", "stale", "refused")},
        }

    def _follow_staging(self) -> Version | None:
        """Puts the learner where `staging` points. Resume, retry and rollback all come to this."""
        parent = self.lineage.next_parent()
        number = parent.number if parent else 0
        phase, steps = (parent.origin.phase, parent.origin.steps) if parent else ("", 0)
        if self._loaded != number:
            self.plateau = last_plateau(self.registry.versions(self.model), parent)
        recipe = self._recipe_after(phase, steps)
        if self._loaded != number or recipe.phase != self.recipe.phase:
            self.recipe = recipe
            if parent and recipe.phase_name not in ("", phase):
                say(f"Phase {recipe.phase_name} begins, at {steps:,} steps.")
            warm = None if parent else self._request.warm_start
            start_learner(self.pool, self.registry, self.recipe, parent, warm and warm.weights)
        self._loaded = number
        return parent

    def _recipe_after(self, phase: str, steps: int) -> Recipe:
        return next_recipe(self._first_recipe, phase, steps, self.plateau)

    def _announce(self, parent: Version | None) -> None:
        pool = self.pool
        (device,) = pool.fetch([pool.learners[0].device.remote()])
        actors = "1 actor" if len(pool.actors) == 1 else f"{len(pool.actors)} actors"
        learners = "a learner" if len(pool.learners) == 1 else f"{len(pool.learners)} learners"
        if pool.threads > 1:
            learners += f" of {pool.threads} threads"
        start = f"Continuing {parent}" if parent else f"Training a new model, {self.model},"
        say(f"{start} with {actors} and {learners} on {device}.")
        if parent and self._request.start_from:
            say(f"It has versions of its own, so nothing is taken from {self._request.start_from}.")
        elif warm := self._request.warm_start:
            say(warm.account)


@timed("evaluation")
def _time_judges(training: Training, version: Version) -> dict[str, float]:
    """What one look at one player would cost, for a budget that must leave room for it."""
    player = fetch_player(training.registry, version)
    seed = derive_seed(training.recipe.seed, "timing")
    return training.evaluator.estimate_look_seconds(player, len(training.pool.workers), seed)


def start_learner(
    pool: Pool,
    registry: Registry,
    recipe: Recipe,
    version: Version | None,
    first_weights: Arrays | None = None,
) -> None:
    origin, smaller = version.origin if version else None, None
    if version and recipe.changes_since(earlier := registry.fetch(version).recipe, only_fixed=True):
        smaller = earlier
        say(f"A new net catches up with {version}.")

    def start(weights: Arrays | None) -> bool:
        calls = [each.start.remote(recipe, origin, weights, smaller) for each in pool.learners]
        return all(pool.fetch(calls))

    if start(first_weights) or not version:
        return
    progress.say(
        f"{version} has no checkpoint left: going on from its weights, with empty buffers."
    )
    start(registry.fetch(version).weights)
