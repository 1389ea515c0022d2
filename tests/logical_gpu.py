"""Pools on a Ray that declares one GPU, as a process. It prints what it saw, as JSON."""

import json
import time
from pathlib import Path

from toys import Reinforce, ToyLearner

from sparring.core.errors import SparringError
from sparring.infra.services.ray_cluster import ray_cluster
from sparring.infra.store.opening import open_store
from sparring.recipes.files import load_recipe

TOY = str(Path(__file__).with_name("toy.toml"))


class ShortOfMemory(Reinforce):
    """The second learner fails while the first waits for its gradient."""

    splits_batches = True

    class Member(ToyLearner):
        def join(self, team):
            self._team = team

        def update(self, batches, seed):
            import torch

            if self._team.rank:
                raise MemoryError("no room")
            self._team.start_all_reduce(torch.ones(1), 0.5)()

    def learner(self, seed, device):
        return self.Member(self.settings)


def observe():
    import ray

    from sparring.infra.workers.placement import Demand, device_of, place
    from sparring.infra.workers.pool import judging_pool, training_pool

    def granted(_):
        return ray.get_runtime_context().get_assigned_resources().get("GPU", 0)

    def in_group(_):
        from torch import distributed

        return distributed.is_initialized()

    def refusal(work):
        try:
            work()
        except SparringError as error:
            return str(error)

    seen = {}
    for name in ("holdem", "holdem-best"):
        seen[name] = place(Demand(1, 1), device_of(load_recipe(name))).learner.get("num_gpus", 0)
    for device in ("cpu", "auto"):
        with judging_pool(1, device) as pool:
            seen[device] = pool.fetch([pool.actors[0].__ray_call__.remote(granted)])[0]

    recipe = load_recipe(TOY, ["learner.name=logical_gpu:ShortOfMemory", "compute.learners=2"])
    with training_pool(recipe, open_store(), None, lambda: None) as pool:
        first, second = pool.learners
        pool.fetch([each.start.remote(recipe, None, None) for each in pool.learners])
        played = pool.actors[0].collect.remote(first.weights.remote(), 0, 60, 0)
        waits, _ = (each.update.remote(0, played) for each in pool.learners)
        seen["failure"] = refusal(lambda: pool.fetch([waits]))
        seen["first still waits"] = not ray.wait([waits], timeout=0)[0]
        seen["group is whole"] = ray.get(second.__ray_call__.remote(in_group))

    holder = ray.util.placement_group([{"GPU": 1}])
    ray.get(holder.ready())
    while ray.available_resources().get("GPU"):
        time.sleep(0.05)
    seen["busy, auto"] = place(Demand(1, 1), "auto").learner.get("num_gpus", 0)
    seen["busy, cuda"] = refusal(lambda: place(Demand(1, 1), "cuda"))
    return seen


if __name__ == "__main__":
    with ray_cluster():
        print(json.dumps(observe()))
