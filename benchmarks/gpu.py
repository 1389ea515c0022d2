"""Each main recipe on the GPU, beside one core of the CPU. It needs only the core's dependencies.

A row is self-play or learning: the speed, how busy `nvidia-smi` found the GPU, and the agreement
with the CPU from equal weights and seeds. The GPU's ticks are larger, as a run would make them.
"""

import contextlib
import statistics
import subprocess
import sys
import time

import torch

from sparring.bench.cases.learning import cases_on
from sparring.core.devices import steady_torch
from sparring.core.learner import Weights
from sparring.core.records import count_steps
from sparring.recipes.files import load_recipe

# For each: the column that holds a game's moves, and the settings that make the GPU's batches.
RECIPES = {
    "connect4-alphazero": (
        "actions",
        # The GPU would wait for the endgames, which the CPU solves.
        ["self_play.steps_per_tick=400000", "learner.fit.batch=16384", "learner.search.endgame=0"],
    ),
    "mtsp": ("tours", ["self_play.steps_per_tick=200000", "learner.instances=512"]),
    "connect4": ("actions", ["self_play.steps_per_tick=400000", "learner.fit.batch=16384"]),
    "lanes": ("actions", ["self_play.steps_per_tick=400000", "learner.fit.batch=24576"]),
    "holdem": ("moves", ["self_play.steps_per_tick=262144"]),
    "leduc": ("moves", []),
}
SECONDS_A_TIMING = 2
# Nothing new is begun after this, so that the whole ends within nine minutes.
LAST_START_SECONDS = 420


def rate(work):
    """`work` gives the units that it did."""
    units, started = 0, time.perf_counter()
    while time.perf_counter() - started < SECONDS_A_TIMING:
        units += work()
        torch.cuda.synchronize()
    return units / (time.perf_counter() - started)


def rate_and_busy(work):
    query = ["--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=100"]
    uuid = torch.cuda.get_device_properties(0).uuid
    command = ["nvidia-smi", f"--id=GPU-{uuid}", *query]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            found = rate(work)
        finally:
            watcher.terminate()
        shares = [int(word) for word in watcher.stdout.read().split() if word.isdigit()]
    return found, f"{statistics.fmean(shares):.0f}%" if shares else "unknown"


class Tick:
    """A recipe's first tick, on one device."""

    def __init__(self, name, device, settings=()):
        recipe = load_recipe(name, ["learner.gpu_self_play=true", *settings])
        algorithm, self._steps = recipe.make_algorithm(), recipe.self_play.steps_per_tick
        self._actor, self.learner = algorithm.actor_on(device), algorithm.learner(0, device)
        steady_torch()
        self._weights = Weights(0, self.learner.weights())
        self.play()

    def play(self):
        self.batch = self._actor.collect(self._weights, self._steps, 0)
        return count_steps(self.batch.records)

    def learn(self):
        self.learner.update([self.batch], 0)
        return count_steps(self.batch.records)


def report(label, unit, on_cpu, on_gpu, agreement=""):
    on_gpu()
    cpu, (gpu, busy) = rate(on_cpu), rate_and_busy(on_gpu)
    print(f"{label:<28}{gpu:12,.0f} {unit:<12}{gpu / cpu:7.1f}x  busy {busy:<6}{agreement}")
    sys.stdout.flush()


def measure_recipe(name):
    column, large = RECIPES[name]
    cpu, gpu = Tick(name, "cpu"), Tick(name, "cuda")
    games = zip(*(tick.batch.records[column].to_pylist() for tick in (cpu, gpu)), strict=False)
    same = statistics.fmean(ours == theirs for ours, theirs in games)
    exact, found = (tick.learner.update([cpu.batch], 0) for tick in (cpu, gpu))
    gap = max(abs(found[key] - loss) / max(abs(loss), 0.01) for key, loss in exact.items())
    gpu = Tick(name, "cuda", large)
    report(f"{name} play", "steps/s", cpu.play, gpu.play, f"{same:.1%} of games are the same")
    report(f"{name} learn", "steps/s", cpu.learn, gpu.learn, f"losses differ by {gap:.2%} at most")


def measure_case(name):
    with contextlib.ExitStack() as stack:
        cases = cases_on("cpu")[name], cases_on("cuda")[f"{name}-cuda"]
        cpu, gpu = (case.make(stack) for case in cases)
        cpu.call()
        calls = (lambda work=work: (work.call(), work.units)[1] for work in (cpu, gpu))
        report(name, f"{cases[0].unit}/s", *calls)


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("Torch can use no GPU here.")
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}. holdem-best uses no GPU.")
    began = time.monotonic()
    for name in sys.argv[1:] or [*RECIPES, "judge/lbr", "decode/sampling"]:
        if time.monotonic() - began > LAST_START_SECONDS:
            print(f"{name} was left out for lack of time.")
        else:
            (measure_recipe if name in RECIPES else measure_case)(name)
