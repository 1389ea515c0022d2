"""Training: hands each tick's games to the learner, and its new weights back to self-play."""

from collections import defaultdict, deque
from dataclasses import dataclass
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
    learner, in_flight = this.pool.learner, deque[Any]()
    losses: dict[str, list[float]] = defaultdict(list)

    def settle_oldest() -> None:
        found, span = this.pool.fetch([in_flight.popleft()])[0]
        this.pool.note_busy([span])
        this.seconds["training"] += span.seconds
        for name, loss in found.items():
            losses[name].append(loss)

    try:
        update = learner.update.options(num_returns=2)
        for tick in this.ticks:
            if (played := this.batches.take()) is None:
                return None
            weights, report = update.remote(this.seed("learn", tick), *played)
            this.weights.put(weights)
            in_flight.append(report)
            if len(in_flight) > this.ticks_in_flight:
                settle_oldest()
        while in_flight:
            settle_oldest()
    finally:
        this.stop_ticks()
    learned = this.pool.fetch([learner.finish_round.remote(checkpoint)])[0]
    return Trained(learned, {name: sum(found) / len(found) for name, found in losses.items()})
