"""What an agent pays to check a stage that has not moved. The peer is MLflow's own look-up.

Run it on a trained model: `python benchmarks/following.py leduc`. With MLFLOW_TRACKING_URI set,
it measures that server.
"""

import statistics
import sys
import time
from collections.abc import Callable

import sparring
from sparring.registry.models import Registry

CHECKS = 300


def milliseconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - started)


if __name__ == "__main__":
    agent, client = sparring.load(model := sys.argv[1]), Registry().client
    calls = {
        "agent.refresh": agent.refresh,
        "MLflow's look-up": lambda: client.get_model_version_by_alias(model, "production"),
    }
    times = [[milliseconds(call) for call in calls.values()] for _ in range(CHECKS)]
    for name, each in zip(calls, zip(*times, strict=True), strict=True):
        worst = statistics.quantiles(each, n=100)[-1]
        print(f"{name:<18} median {statistics.median(each):.1f} ms, 99th percentile {worst:.1f} ms")
