"""One of NFSP's nets, with its optimizer and its replay buffer of byte rows."""

import numpy as np
from torch import Tensor

from sparring.core.arrays import Array, Arrays
from sparring.learners.nfsp.nets import Net
from sparring.learners.nfsp.settings import FitSettings
from sparring.learning import tensors
from sparring.learning.optimizer import Optimizer
from sparring.learning.replay import ReplayBuffer
from sparring.learning.storage import Storage


class Trainer:
    def __init__(self, net: Net, settings: FitSettings, storage: Storage) -> None:
        self.net = net
        self._settings = settings
        self.optimizer = Optimizer(net.parameters(), settings)
        self.buffer = ReplayBuffer(storage)

    # The tick's generator is used, so a checkpoint needs no random state.
    def add(self, rows: Array, rng: np.random.Generator) -> None:
        self.buffer.rng = rng
        self.buffer.extend({"rows": rows})

    def sample(self, batches: int, rng: np.random.Generator) -> Array:
        """This learner's shards of so many batches, one after another."""
        self.buffer.rng = rng
        size = self._settings.batch
        rows: Array = self.buffer.sample(batches * size).rows["rows"]
        own = self.optimizer.process_group.shard(size).rows
        return rows.reshape(batches, size, -1)[:, own].reshape(-1, rows.shape[1])

    def start_step(self, loss: Tensor) -> Tensor:
        shard = self.optimizer.process_group.shard(self._settings.batch)
        self.optimizer.start_step(loss, shard.share)
        return loss.detach()

    def state_dict(self) -> Arrays:
        optimizer, storage = self.optimizer, self.buffer.storage
        state = tensors.nest("net", tensors.module_arrays(self.net))
        state |= tensors.nest("buffer", storage.state_dict() | {"seen": np.array([storage.seen])})
        state["updates"] = np.array([optimizer.schedule_offset + int(optimizer.updates)])
        if self._settings.optimizer == "adam":
            adam = tensors.module_arrays(optimizer)
            state["optimizer/0/step"] = adam["updates"].astype(np.float32)
            state["optimizer/0/exp_avg"] = adam["mean"]
            state["optimizer/0/exp_avg_sq"] = adam["square"]
        return state

    def load_state_dict(self, state: Arrays) -> None:
        tensors.load_module(self.net, tensors.unnest("net", state))
        columns = tensors.unnest("buffer", state)
        seen = int(columns.pop("seen")[0])
        self.buffer.storage.load_state_dict(columns, seen)
        updates = int(state["updates"][0])
        self.optimizer.updates.fill_(updates)
        if self._settings.optimizer == "adam":
            adam = tensors.unnest("optimizer/0", state)
            own = {"updates": adam["step"], "mean": adam["exp_avg"], "square": adam["exp_avg_sq"]}
            tensors.load_module(self.optimizer, own)
        self.optimizer.schedule_offset = updates - int(self.optimizer.updates)
