"""Training: hands each tick's games to the learner, and its new weights back to self-play."""

from collections import defaultdict, deque
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.tasks.round import Round
from sparring.tasks.worker import Learned


@dataclass(frozen=True)
class Trained:
    learned: Learned
    losses: dict[str, float]  # means over the round


@task(task_run_name="train, round {this.number}", cache_policy=NO_CACHE, persist_result=False)
def train(this: Round, checkpoint: str) -> Trained | None:
    """None if the games stopped coming. The task that stopped them has the reason."""
    learners, in_flight = this.pool.learners, deque[Any]()
    losses: dict[str, list[float]] = defaultdict(list)

    def settle_oldest() -> None:
        reports = this.pool.fetch(in_flight.popleft())
        this.note("learning", [span for _, span in reports])
        this.seconds["training"] += reports[0][1].seconds
        for found, _ in reports:
            for name, loss in found.items():
                losses[name].append(loss)

    try:
        updates = [learner.update.options(num_returns=2) for learner in learners]
        for tick in this.ticks:
            if (played := this.batches.take()) is None:
                return None
            calls = [update.remote(this.seed("learn", tick), *played) for update in updates]
            this.weights.put(calls[0][0])
            in_flight.append([report for _, report in calls])
            if len(in_flight) > this.ticks_in_flight:
                settle_oldest()
        while in_flight:
            settle_oldest()
    finally:
        this.stop_ticks()
    others = [learner.begin_round.remote() for learner in learners[1:]]
    learned = this.pool.fetch([learners[0].finish_round.remote(checkpoint), *others])[0]
    return Trained(learned, {name: fmean(found) for name, found in losses.items()})
