"""The learner: a Q net on a circular buffer, and an average net on a reservoir."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
import torch
from torch.nn import functional

from sparring.core.arrays import Array, Arrays
from sparring.core.learner import Learner
from sparring.core.records import Batch, is_outside
from sparring.games.poker.engine import NO_MOVE
from sparring.games.poker.game import Poker
from sparring.learners.nfsp import experience
from sparring.learners.nfsp.inputs import encode_views
from sparring.learners.nfsp.nets import Net, make_nets
from sparring.learners.nfsp.q_learning import QLearning, balanced
from sparring.learners.nfsp.settings import NfspSettings
from sparring.learners.nfsp.trainer import Trainer
from sparring.learning import tensors
from sparring.learning.distributed import ProcessGroup
from sparring.learning.losses import CAUGHT_UP, logit_mask
from sparring.learning.storage import ReservoirStorage

_DISTILLATION_STEPS = 8


class _Seat(QLearning):
    """All that learns for one seat, or for both where they share."""

    def __init__(self, game: Poker, settings: NfspSettings, q: Net, average: Net) -> None:
        super().__init__(game, settings, q)
        self._width = experience.view_width(game)
        fit = settings.average
        reservoir = ReservoirStorage(fit.buffer, fit.min_insert, fit.recency)
        self.average = Trainer(average, fit, reservoir)

    def add(self, transitions: Array, modes: Array, rng: np.random.Generator) -> None:
        self.q.add(transitions, rng)
        imitated = modes == experience.RESPONSE
        if self._settings.average.learn_exploration:
            imitated |= modes == experience.EXPLORING
        self.average.add(transitions[imitated, : self._width + 1], rng)

    def distil(self, teacher: Self, transitions: Array) -> float:
        """Gives the average policy's KL divergence from the teacher's."""
        inputs, _ = encode_views(self._game, transitions[:, : self._width], self._recurrent)
        mask = self.q.net.tensor(logit_mask(inputs.menus != NO_MOVE))
        with torch.no_grad():
            taught = (teacher.average.net(inputs) + mask).softmax(dim=1)
            wanted = teacher.q.net(inputs)
        for _ in range(_DISTILLATION_STEPS):
            log_probs = (self.average.net(inputs) + mask).log_softmax(dim=1)
            divergence = functional.kl_div(log_probs, taught, reduction="batchmean")
            self.average.optimizer.step(divergence)
            self.q.optimizer.step(functional.mse_loss(self.q.net(inputs), wanted))
        return float(divergence.detach())

    def update_average(self, rng: np.random.Generator) -> torch.Tensor:
        self.average.optimizer.finish_step()
        net = self.average.net
        rows = self.average.sample(1, rng)
        inputs, row_of = encode_views(self._game, rows[:, :-1], self._recurrent)
        taken = row_of * inputs.menus.shape[1] + rows[:, -1]
        counts = np.bincount(taken, minlength=inputs.menus.size).reshape(inputs.menus.shape)
        weights = balanced(counts.sum(axis=1), self._settings.average.balance)
        shares = (weights[:, None] * counts).astype(np.float32).ravel()
        logits = net(inputs).masked_fill(net.tensor(inputs.menus == NO_MOVE), -1e9)
        return self.average.start_step(-logits.log_softmax(dim=1).ravel().dot(net.tensor(shares)))


class NfspLearner(Learner):
    def __init__(self, game: Poker, settings: NfspSettings, seed: int, device: str) -> None:
        self._game = game
        self._settings = settings
        with tensors.torch_seed(seed):
            self._q = make_nets(game, settings.net, True, device)
            self._average = make_nets(game, settings.net, False, device)
        self.seats = [
            _Seat(game, settings, *nets) for nets in zip(self._q, self._average, strict=True)
        ]
        # In the order of an actor's nets.
        self._trainers = [seat.average for seat in self.seats] + [seat.q for seat in self.seats]
        # Actors play whole hands, and size their batches by the last tick's mean length.
        self._steps_per_hand = 4.0

    def update(self, batches: Sequence[Batch], seed: int) -> dict[str, float]:
        rng = np.random.default_rng(seed)
        parts = [experience.read_experience(self._game, self._settings, b, seed) for b in batches]
        transitions, seats, modes = map(np.concatenate, zip(*parts, strict=True))
        # An outside agent repeats one old response for a whole round, which would skew the average.
        if any(is_outside(batch.records) for batch in batches):
            modes[:] = experience.AVERAGE
        hands = sum(batch.records.num_rows for batch in batches)
        self._steps_per_hand = max(1.0, len(seats) / max(hands, 1))
        losses: dict[str, list[torch.Tensor]] = {"q_loss": [], "average_loss": []}
        for index, seat in enumerate(self.seats):
            own = slice(None) if len(self.seats) == 1 else seats == index
            seat.add(transitions[own], modes[own], rng)
            if len(seat.q.buffer):
                losses["q_loss"] += seat.update_q(rng)
            if len(seat.average.buffer):
                updates = range(self._settings.average.updates_per_tick)
                losses["average_loss"] += [seat.update_average(rng) for _ in updates]
            seat.tick += 1
        for trainer in self._trainers:
            trainer.optimizer.finish_step()
        return {name: float(torch.stack(found).mean()) for name, found in losses.items() if found}

    def catch_up(self, earlier: Self, play: Callable[[], Batch], ticks: int, seed: int) -> None:
        """Distillation of both nets, on the earlier one's hands. Its buffers are kept."""
        self._steps_per_hand = earlier._steps_per_hand
        pairs = list(zip(self._trainers, earlier._trainers, strict=True))
        for ours, theirs in pairs:
            tensors.inherit(ours.net, theirs.net)
        for _ in range(ticks):
            rows, seats, _ = experience.read_experience(self._game, self._settings, play(), seed)
            divergences = [
                seat.distil(old, rows if len(self.seats) == 1 else rows[seats == index])
                for index, (seat, old) in enumerate(zip(self.seats, earlier.seats, strict=True))
            ]
            # Exploitability shows far smaller errors than a match does.
            if max(divergences) < CAUGHT_UP / 20:
                break
        for ours, theirs in pairs:
            ours.buffer, old = theirs.buffer, theirs.optimizer
            ours.optimizer.schedule_offset = old.schedule_offset + int(old.updates)
        for seat, old_seat in zip(self.seats, earlier.seats, strict=True):
            seat.tick = old_seat.tick
            seat.target.load_state_dict(seat.q.net.state_dict())

    def join(self, process_group: ProcessGroup) -> None:
        for trainer in self._trainers:
            trainer.optimizer.process_group = process_group

    def rows_per_tick(self) -> int:
        fits = self._settings.q, self._settings.average
        return len(self.seats) * sum(fit.batch * fit.updates_per_tick for fit in fits)

    def weights(self) -> Arrays:
        flat = torch.cat([trainer.optimizer.weights for trainer in self._trainers])
        return {
            "parameters": flat.cpu().numpy(),
            "steps_per_hand": np.array([self._steps_per_hand]),
        }

    def export(self) -> Arrays:
        return tensors.module_arrays(torch.nn.ModuleList(self._average))

    def adopt(self, exported: Arrays, tick: int) -> None:
        tensors.load_module(torch.nn.ModuleList(self._average), exported)
        for seat in self.seats:
            seat.tick = tick
            seat.average.optimizer.schedule_offset = tick * self._settings.average.updates_per_tick

    def state_dict(self) -> Arrays:
        state = {
            "steps_per_hand": np.array([self._steps_per_hand]),
            "tick": np.array([self.seats[0].tick]),
        }
        for index, seat in enumerate(self.seats):
            state |= tensors.nest(f"{index}/q", seat.q.state_dict())
            state |= tensors.nest(f"{index}/average", seat.average.state_dict())
            state |= tensors.nest(f"{index}/target", tensors.module_arrays(seat.target))
        return state

    def load_state_dict(self, state: Arrays) -> None:
        self._steps_per_hand = float(state["steps_per_hand"][0])
        for index, seat in enumerate(self.seats):
            seat.tick = int(state["tick"][0])
            seat.q.load_state_dict(tensors.unnest(f"{index}/q", state))
            seat.average.load_state_dict(tensors.unnest(f"{index}/average", state))
            tensors.load_module(seat.target, tensors.unnest(f"{index}/target", state))
