"""How many workers there are, and what each is granted."""

import math
from dataclasses import dataclass

from sparring.errors import InputError

# Past this, actors only slow each other down and use up memory.
ACTORS_PER_CORE = 2
# A larger machine is used in full only when asked: each worker holds about 300 MB.
MOST_BY_DEFAULT = 8


@dataclass(frozen=True)
class Placement:
    actors: int
    actor: dict[str, float]
    learner: dict[str, float]


def count_actors(asked: int, cores: int, learner: bool) -> int:
    if asked > ACTORS_PER_CORE * cores:
        raise InputError(
            f"{asked} actors need at least {math.ceil(asked / ACTORS_PER_CORE)} CPUs, and there "
            f"are {cores}. Ask for fewer, such as --actors {cores}."
        )
    return asked or min(max(1, cores - learner), MOST_BY_DEFAULT)


def plan(asked: int, learner: bool, cores: int, gpus: float, nodes: int) -> Placement:
    actors = count_actors(asked, cores, learner)
    actor_share: dict[str, float] = {"num_cpus": 1 if actors <= cores else 1 / ACTORS_PER_CORE}
    # With no core to spare the learner asks for none, and shares.
    learner_share: dict[str, float] = {"num_cpus": int(actors < cores)}
    if gpus >= 1 and nodes == 1:
        # Actors judge on the GPU, and may be set to play there.
        share = math.floor(10_000 / (actors + learner)) / 10_000
        actor_share["num_gpus"] = learner_share["num_gpus"] = share
    elif gpus >= 1:
        learner_share["num_gpus"] = 1
    return Placement(actors, actor_share, learner_share)


def place(asked: int, learner: bool) -> Placement:
    """The plan for the Ray that this process is connected to."""
    import ray

    have, nodes = ray.cluster_resources(), sum(node["Alive"] for node in ray.nodes())
    if have.get("CPU", 0) < 1:
        raise InputError("Sparring needs at least 1 CPU, and the Ray cluster has 0.")
    return plan(asked, learner, int(have["CPU"]), have.get("GPU", 0), nodes)
