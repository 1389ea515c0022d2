"""Ray's workers outside training: waiting, collecting and scoring."""

import functools
import os
import signal
import threading

import numpy as np
import pytest

from sparring import parts
from sparring.core.errors import InputError
from sparring.runs import scoring


@pytest.mark.smoke
@pytest.mark.parametrize("wait", ["await_start", "fetch"])
def test_termination_while_ray_waits_stays_a_termination(services, wait):
    import ray
    from prefect.exceptions import TerminationSignal

    from sparring.infra.workers.pool import Pool

    def terminate(number, frame):
        raise TerminationSignal(number)

    never = ray.remote(resources={"absent": 1})(lambda: None).remote()
    before = signal.signal(signal.SIGUSR1, terminate)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGUSR1]).start()
    try:
        with pytest.raises(TerminationSignal):
            getattr(Pool([], []), wait)([never])
    finally:
        signal.signal(signal.SIGUSR1, before)
        ray.cancel(never)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_collectors_on_ray_follow_the_policy_within_a_batch_each(services, asynchronous):
    def always(action):
        return lambda observations, legal: np.full(3, action)

    make = functools.partial(parts.environments, "cartpole", 3)
    with parts.RayCollector(make, always(0), 20, asynchronous=asynchronous) as collector:
        first = collector.collect()
        collector.update(always(1))
        later = [collector.collect() for _ in range(6)]
    with pytest.raises(InputError, match="closed"):
        collector.collect()
    assert first["reward"].shape == (3 if asynchronous else 6, 20)
    assert len(np.unique(first["observation"][:, 0], axis=0)) == len(first["reward"])
    assert all((batch["action"] == batch["version"]).all() for batch in [first, *later])
    stale = sum(not batch["version"].all() for batch in later)
    assert stale in ((1, 2) if asynchronous else (0,))


def test_actor_count_does_not_change_a_score(services):
    here, one, three = (
        scoring.evaluate("holdem:uniform", ["lbr"], games=899, actors=actors)["scores"]
        for actors in (None, 1, 3)
    )
    assert here == one == three
    assert here["lbr"]["n"] == 900
