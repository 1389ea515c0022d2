"""Evaluating a version: its scores, and the gate's test of it against the champion."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from sparring.bundles.player import Player
from sparring.core.arrays import Array
from sparring.core.limits import MAX_GAMES
from sparring.core.seeds import derive_seed
from sparring.judges.gate import Decision, Evidence, Look, decide
from sparring.judges.sampling import Chunk, EvaluationJob, JobRunner, plan_chunks
from sparring.judges.schedule import AlphaSpending, SequentialPlan
from sparring.judges.scores import Score, score_of, stake_of
from sparring.recipes.recipe import Recipe

# With no stake, only more games can find a rare loss. So a promotion takes 16 times a judge's
# games, or as few as 4 times where that is already this many.
_PLENTY_OF_GAMES = 32_000
_NO_ALPHA = SequentialPlan(alpha=0, looks=1, optimism=0)


@dataclass(frozen=True)
class EvaluationResult:
    scores: dict[str, Score]
    seconds: dict[str, float]
    # By judge, what one look at one player cost.
    look_seconds: dict[str, float]
    champion_scores: dict[str, Score] = field(default_factory=dict)
    decision: Decision = Decision("undecided", "the gate did not run")
    looks: int = 0
    # The part of the run's error rate that this evaluation spent.
    alpha: float = 0.0


class Evaluator:
    """The judges of one run, and the alpha that its gate has left."""

    def __init__(
        self,
        recipe: Recipe,
        runner: JobRunner,
        alpha_spending: AlphaSpending,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        """Judges are charged by `clock`."""
        self.clock = clock
        self.recipe = recipe
        self.runner = runner
        self.alpha_spending = alpha_spending
        self.judges = {name: recipe.make_judge(part) for name, (_, part) in recipe.judges.items()}
        self.gating = [name for name, (each, _) in recipe.judges.items() if each.affects_promotion]
        self.sampled = [name for name in self.gating if not self.judges[name].exact]

    def tested(self, has_champion: bool) -> list[str]:
        """The judges on whose samples a verdict rests, and so may be wrong."""
        barred = [name for name in self.sampled if self.recipe.judges[name][0].bar is not None]
        return self.sampled if has_champion else barred

    def least_looks(self, tested: Sequence[str]) -> int:
        """The first look that may promote."""
        unbounded = [name for name in tested if stake_of(self.judges[name]) is None]
        if not unbounded:
            return 1
        games = min(self.recipe.judges[name][0].games for name in unbounded)
        return next((n for n in (3, 4) if games * 2 ** (n - 1) >= _PLENTY_OF_GAMES), 5)

    def gate_seconds(
        self, look_seconds: dict[str, float], has_champion: bool
    ) -> tuple[float, float]:
        """What the gate's next test would cost with the fewest looks that can promote, and with
        all. `look_seconds` is by judge, for one look at one player."""
        tested = self.tested(has_champion)
        players = 2 if has_champion else 1
        again = players * sum(look_seconds.get(name, 0) for name in tested)
        first = sum(look_seconds.values())
        if has_champion:
            first += sum(look_seconds.get(name, 0) for name in self.gating)
        least = self.least_looks(tested)
        most = max(least, self.alpha_spending.looks(self.recipe.gate))
        return first + again * (2 ** (least - 1) - 1), first + again * (2 ** (most - 1) - 1)

    def job(self, name: str, player: Player, champion: Player | None) -> EvaluationJob:
        part = self.recipe.judges[name][1]
        if self.recipe.against_champion(name):
            return EvaluationJob(
                self.recipe, None, player, champion, estimator=part.settings.estimator
            )
        return EvaluationJob(self.recipe, part, player)

    def estimate_look_seconds(self, player: Player, workers: int, seed: int) -> dict[str, float]:
        """Estimates the seconds of one look at one player, from a chunk for each worker."""
        seconds = {}
        for name, (judging, _) in self.recipe.judges.items():
            job = self.job(name, player, player)
            label = f"timing {name}"
            chunks = plan_chunks(self.judges[name], judging.games, seed)
            # The first call may have to compile. For a judge that trains, that counts for little.
            if self.judges[name].chunk < MAX_GAMES:
                self.runner.sample(job, [Chunk(1, chunks[0].seed)] * workers, label)
            start = time.monotonic()
            self.runner.sample(job, chunks[:workers], label)
            seconds[name] = (time.monotonic() - start) * math.ceil(len(chunks) / workers)
        return seconds


class VersionEvaluation:
    """Its seeds follow from the candidate's number, and no version is evaluated twice."""

    def __init__(
        self, evaluator: Evaluator, candidate: Player, champion: Player | None = None
    ) -> None:
        self._evaluator = evaluator
        self._recipe = evaluator.recipe
        self._candidate = candidate
        self._champion = champion
        self._seed = derive_seed(evaluator.recipe.seed, "judge", candidate.version or 0)
        self._samples: dict[str, dict[str, Array]] = defaultdict(dict)
        self._seconds: dict[str, float] = defaultdict(float)

    def score(self, names: Sequence[str]) -> EvaluationResult:
        for name in names:
            if self._champion or not self._recipe.against_champion(name):
                self._draw(self._candidate, name, 0)
        return EvaluationResult(
            self._scores(self._candidate), dict(self._seconds), dict(self._seconds)
        )

    def run_gate(
        self, names: Sequence[str], last: bool, deadline: float = math.inf
    ) -> EvaluationResult:
        """Scores, then tests against the champion. Looks after the first are left out if they
        would end past `deadline` (monotonic)."""
        evaluator, champion = self._evaluator, self._champion
        look_seconds = self.score(names).look_seconds
        if champion:
            for name in evaluator.gating:
                self._draw(champion, name, 0)
        tested = evaluator.tested(champion is not None)
        plan = evaluator.alpha_spending.spend(self._recipe.gate, last) if tested else _NO_ALPHA
        evaluator.alpha_spending.closed = last
        decision, looks = self._sequential_test(tested, plan, deadline)
        ours = self._scores(self._candidate)
        theirs = self._scores(champion) if champion else {}
        seconds = dict(self._seconds)
        return EvaluationResult(ours, seconds, look_seconds, theirs, decision, looks, plan.alpha)

    def _sequential_test(
        self, tested: list[str], plan: SequentialPlan, deadline: float
    ) -> tuple[Decision, int]:
        """Each look that may promote has an equal part of the alpha (Bonferroni), so stopping
        early, for time or for futility, only makes a wrong promotion rarer."""
        least = self._evaluator.least_looks(tested)
        most = max(least, plan.looks)
        alpha = plan.alpha / (most - least + 1)
        looks = 1
        while True:
            evidence = [self._evidence(name) for name in self._evaluator.gating]
            decision = decide(evidence, Look(alpha))
            if decision.promotes and looks < least:
                decision = Decision("undecided", "too few games for a score with no stake")
            if decision.verdict != "undecided" or looks == most:
                return decision, looks
            # The next look draws as many samples as all before it.
            in_time = time.monotonic() + sum(self._seconds[name] for name in tested) < deadline
            forecast = Look(alpha, 2 ** (most - looks), plan.optimism)
            if not (in_time and decide(evidence, forecast).promotes):
                return decision, looks
            for name in tested:
                for player in filter(None, (self._candidate, self._champion)):
                    self._draw(player, name, looks)
            looks += 1

    def _draw(self, player: Player, name: str, look: int) -> None:
        start = self._evaluator.clock()
        judging, _ = self._recipe.judges[name]
        games = judging.games * 2 ** max(look - 1, 0)
        judge = self._evaluator.judges[name]
        chunks = plan_chunks(judge, games, derive_seed(self._seed, name, look))
        if player is self._champion and self._recipe.against_champion(name):
            # Against itself, every pair of games cancels.
            drawn = np.zeros(sum(chunk.samples for chunk in chunks))
        else:
            job = self._evaluator.job(name, player, self._champion)
            drawn = self._evaluator.runner.sample(job, chunks, f"{name} on {player.label}")
        if stake_of(judge) is None and name in self._evaluator.sampled:
            self._evaluator.alpha_spending.remember(
                name, drawn if judge.higher_is_better else -drawn
            )
        held = self._samples[player.key]
        held[name] = np.concatenate([held[name], drawn]) if name in held else drawn
        self._seconds[name] += self._evaluator.clock() - start

    def _scores(self, player: Player) -> dict[str, Score]:
        held, judges = self._samples[player.key], self._evaluator.judges
        return {name: score_of(judges[name], samples) for name, samples in held.items()}

    def _evidence(self, name: str) -> Evidence:
        judging, judge = self._recipe.judges[name][0], self._evaluator.judges[name]
        sign = 1 if judge.higher_is_better else -1
        # With no champion, the judge that plays against it has no samples.
        ours = sign * self._samples[self._candidate.key].get(name, np.zeros(0))
        theirs = sign * self._samples[self._champion.key][name] if self._champion else None
        bar = None if judging.bar is None else sign * judging.bar
        stake = stake_of(judge)
        shortfall = self._evaluator.alpha_spending.shortfalls.get(name, 0.0)
        # The champion's side of its own match is always 0, which halves the worst difference.
        if stake and self._recipe.against_champion(name) and judge.game.spec.has_rivals:
            stake /= 2
        return Evidence(name, ours, theirs, judge.exact, stake, judging.gate, bar, shortfall)
