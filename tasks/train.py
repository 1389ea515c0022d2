"""Training: hands each tick's games to the learner, and its new weights back to self-play."""

from collections import defaultdict, deque
from statistics import fmean
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from sparring.runs.round import Round, Trained


@task(task_run_name="train, round {round_.number}", cache_policy=NO_CACHE, persist_result=False)
def train(round_: Round) -> Trained | None:
    """None if the games stopped coming. The task that stopped them has the reason."""
    learners = round_.pool.learners
    in_flight = deque[Any]()
    losses: dict[str, list[float]] = defaultdict(list)

    def await_oldest() -> None:
        reports = round_.pool.fetch(in_flight.popleft())
        round_.add_spans("learning", [span for _, span in reports])
        round_.seconds["training"] += reports[0][1].seconds
        for found, _ in reports:
            for name, loss in found.items():
                losses[name].append(loss)

    try:
        updates = [learner.update.options(num_returns=2) for learner in learners]
        for tick in round_.ticks:
            played = round_.batches.take()
            if played is None:
                return None
            calls = [update.remote(round_.seed("learn", tick), *played) for update in updates]
            round_.weights.put(calls[0][0])
            in_flight.append([report for _, report in calls])
            if len(in_flight) > round_.ticks_in_flight:
                await_oldest()
        while in_flight:
            await_oldest()
    finally:
        round_.stop_ticks()
    others = [learner.begin_round.remote() for learner in learners[1:]]
    learned = round_.pool.fetch([learners[0].finish_round.remote(), *others])[0]
    round_.end_play()
    return Trained(learned, {name: fmean(found) for name, found in losses.items()})
