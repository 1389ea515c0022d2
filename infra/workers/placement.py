"""How many workers there are, and what each is granted."""

import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from sparring.core.errors import InputError, SparringError
from sparring.core.limits import MAX_ACTORS
from sparring.core.plugins import find_learner
from sparring.infra import progress
from sparring.infra.defaults import ray_address
from sparring.recipes.recipe import Recipe

# Past this, workers only slow each other down and use up memory.
ACTORS_PER_CORE = 2
# What a worker with torch holds, with room to spare.
_WORKER_BYTES = 512 << 20
# Past this, the small networks of the built-in recipes give a thread too little to do.
_MOST_THREADS = 8
# There is one more worker for records, and one more that judges, for so many cores.
_CORES_A_RECORDER, _CORES_A_JUDGE = 6, 8
# They share the learner's host. One writes, and two can audit all that it does.
_MOST_RECORDERS = 3
# By default a run takes half of a cluster that others may use, or this many cores if that is more.
_LEAST_SHARE = 9
# Ray takes a moment to count as free what a pool that has just ended held.
_FREEING_SECONDS = 5


@dataclass(frozen=True)
class Placement:
    actors: int
    actor: dict[str, float]
    learner: dict[str, float]
    threads: int = 1
    # These ask for no core. Judges have the actors' share of a GPU.
    recorders: int = 0
    judges: int = 0

    def cpus(self, learners: int) -> float:
        return self.actors * self.actor["num_cpus"] + learners * self.learner["num_cpus"]


def require_cores(asked: int, cores: int, learners: int) -> None:
    for count, kind, how in (
        (asked, "actors", f"--actors {cores}"),
        (learners, "learners", "--set compute.learners=1"),
    ):
        if count > ACTORS_PER_CORE * cores:
            raise InputError(
                f"{count} {kind} need at least {math.ceil(count / ACTORS_PER_CORE)} CPUs, and "
                f"there are {cores}. Ask for fewer, such as {how}."
            )


def no_gpu(where: str) -> InputError:
    return InputError(
        f'compute.device is "cuda", and {where}. '
        "With --set compute.device=auto, the CPU is used where there is none."
    )


def device_of(recipe: Recipe) -> str:
    """`compute.device`, but `auto` takes no GPU for a learner that would not use it."""
    uses_gpu = find_learner(recipe.learner.name).uses_gpu
    return "cpu" if recipe.compute.device == "auto" and not uses_gpu else recipe.compute.device


class Machine(NamedTuple):
    cores: int
    gpus: int = 0
    nodes: int = 1
    memory: float = math.inf
    is_shared: bool = False


class Demand(NamedTuple):
    """0 actors or threads are chosen to suit the machine."""

    actors: int = 0
    learners: int = 0
    threads: int = 0
    learning_share: float = 0
    light_learner: bool = False
    must_use_gpu: bool = False


def demand_of(recipe: Recipe, learners: int) -> Demand:
    algorithm = recipe.make_algorithm()
    return Demand(
        recipe.self_play.actors,
        learners,
        recipe.compute.threads,
        algorithm.learning_share,
        algorithm.light_learner,
    )


def _count_threads(demand: Demand, machine: Machine, cores: int) -> int:
    if demand.threads * demand.learners > ACTORS_PER_CORE * machine.cores:
        raise InputError(
            f"compute.threads is {demand.threads}, and there are {machine.cores} CPUs. "
            "With 0, it is chosen to suit them."
        )
    # A cluster's count of cores does not say how many a learner's own host has.
    if demand.threads or machine.gpus or machine.nodes > 1 or not demand.learners:
        return demand.threads or 1
    share = min(int(cores * demand.learning_share), cores - max(1, demand.actors))
    return max(1, min(share // demand.learners, _MOST_THREADS))


def plan(demand: Demand, machine: Machine) -> Placement:
    (cores, gpus, nodes, memory, is_shared), learners = machine, demand.learners
    require_cores(demand.actors, cores, learners)
    used = min(cores, max(cores // 2, _LEAST_SHARE)) if is_shared else cores
    if demand.actors:
        used = min(cores, demand.actors + learners * _MOST_THREADS)
    recorders = judges = spare = 0
    if learners:
        recorders = min(1 + used // _CORES_A_RECORDER, _MOST_RECORDERS)
        judges = 1 + used // _CORES_A_JUDGE
        # They are not always busy, so they get a core only where there are many.
        spare = used // _CORES_A_JUDGE
    threads = _count_threads(demand, machine, used - spare)
    # A light learner needs no core of its own.
    free = used - spare - (0 if demand.light_learner else learners * threads)
    fitting = memory / _WORKER_BYTES - learners - recorders - judges
    actors = demand.actors or max(1, int(min(free, fitting, MAX_ACTORS)))
    actor: dict[str, float] = {"num_cpus": 1 if actors <= cores else 1 / ACTORS_PER_CORE}
    # With too few cores to spare, the learners ask for none, and share.
    learner: dict[str, float] = {"num_cpus": threads * (actors + learners * threads <= cores)}
    if gpus and nodes == 1 and not 1 < learners <= gpus:
        # Actors judge on the GPU, and may be set to play there.
        actor["num_gpus"] = learner["num_gpus"] = _gpu_share(actors + learners + judges)
    elif gpus and learners:
        learner["num_gpus"] = _gpu_share(math.ceil(learners / gpus))
        if nodes == 1 and gpus > learners:
            actor["num_gpus"] = _gpu_share(actors + judges)
    elif gpus and demand.must_use_gpu:
        # They ask for no core, since the hosts that have the GPUs may have too few.
        actor = {"num_cpus": 0, "num_gpus": _gpu_share(math.ceil(actors / gpus))}
    return Placement(actors, actor, learner, threads, recorders, judges)


def place(demand: Demand, device: str = "cpu") -> Placement:
    """The plan for the Ray that this process is connected to."""
    import ray

    have = ray.cluster_resources()
    nodes = sum(node["Alive"] for node in ray.nodes())
    if have.get("CPU", 0) < 1:
        raise InputError("Sparring needs at least 1 CPU, and the Ray cluster has 0.")
    gpus = 0 if device == "cpu" else int(have.get("GPU", 0))
    if device == "cuda" and not gpus:
        raise no_gpu("the Ray cluster has no GPU")
    free = _free_gpus(wanted=min(gpus, max(demand.learners, 1))) if gpus else 0
    if gpus and not free:
        busy = "Other work holds the Ray cluster's GPUs"
        if device == "cuda":
            raise SparringError(f'{busy}, and compute.device is "cuda". Try again when it is done.')
        progress.say(f"{busy}, so this runs on the CPU.")
    machine = Machine(
        int(have["CPU"]), free, nodes, have.get("memory", math.inf), bool(ray_address())
    )
    return plan(demand._replace(must_use_gpu=device == "cuda"), machine)


def _free_gpus(wanted: int) -> int:
    import ray

    deadline = time.monotonic() + _FREEING_SECONDS
    while True:
        free = int(round(ray.available_resources().get("GPU", 0), 4))
        if free >= wanted or time.monotonic() > deadline:
            return free
        time.sleep(0.1)


def _gpu_share(sharers: int) -> float:
    """Ray counts in ten-thousandths."""
    return math.floor(10_000 / sharers) / 10_000
