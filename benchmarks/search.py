"""Simulations a second on one core, beside mctx with the same net and weights, turn by turn."""

import os
import statistics
import time
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from sparring.learners.muzero.planner import LearnedModel
from sparring.search.search import Prediction, search
from sparring.search.settings import SearchSettings

BATCH, SIMULATIONS, ACTIONS, STATE, HIDDEN = 256, 50, 7, 64, 128
DISCOUNT, TURNS, CALLS = -1.0, 9, 5
# Dynamics, to a state and a reward; then prediction, to a policy and a value.
LAYERS = [(STATE + ACTIONS, HIDDEN), (HIDDEN, STATE + 1), (STATE, HIDDEN), (HIDDEN, ACTIONS + 1)]

rng = np.random.default_rng(0)
WEIGHTS = [np.float32(rng.normal(size=(out, into)) / np.sqrt(into)) for into, out in LAYERS]
ROOTS = np.float32(np.tanh(rng.normal(size=(BATCH, STATE))))
LOGITS = np.float32(rng.normal(size=(BATCH, ACTIONS)))
VALUES = np.zeros(BATCH, np.float32)


class BenchmarkNet:
    def __init__(self) -> None:
        self._weights, self._one_hot = list(map(torch.tensor, WEIGHTS)), torch.eye(ACTIONS)

    def imagine(self, hidden: Tensor, actions: Tensor) -> Tensor:
        inputs = torch.cat([hidden, self._one_hot.index_select(0, actions)], dim=1)
        self._next = linear(linear(inputs, self._weights[0]).relu_(), self._weights[1]).tanh_()
        return self._next[:, :STATE]

    def predict(self, hidden: Tensor) -> Tensor:
        return linear(linear(hidden, self._weights[2]).relu_(), self._weights[3])

    def read(self, outputs: Tensor) -> Prediction:
        found, rewards = outputs.numpy(), self._next.numpy()[:, STATE].copy()
        values = np.tanh(found[:, ACTIONS])
        return Prediction(found[:, :ACTIONS].copy(), values, rewards, np.ones(BATCH, np.float32))


def ours(root: str) -> Callable[[], object]:
    net, settings = BenchmarkNet(), SearchSettings(SIMULATIONS, root, span=1e-6, rescale=True)

    @torch.inference_mode()
    def call() -> object:
        model = LearnedModel(net, torch.from_numpy(ROOTS), SIMULATIONS, DISCOUNT)
        return search(model, LOGITS, VALUES, settings, rng.gumbel(size=LOGITS.shape))

    return call


def theirs(policy: str) -> Callable[[], object]:
    import jax
    import jax.numpy as jnp
    import mctx

    def step(weights, key, actions, hidden):
        inputs = jnp.concatenate([hidden, jax.nn.one_hot(actions, ACTIONS)], axis=1)
        after = jnp.tanh(jax.nn.relu(inputs @ weights[0].T) @ weights[1].T)
        outputs = jax.nn.relu(after[:, :STATE] @ weights[2].T) @ weights[3].T
        found = mctx.RecurrentFnOutput(
            reward=after[:, STATE],
            discount=jnp.full(BATCH, DISCOUNT),
            prior_logits=outputs[:, :ACTIONS],
            value=jnp.tanh(outputs[:, ACTIONS]),
        )
        return found, after[:, :STATE]

    @jax.jit
    def run(weights, key, root):
        return getattr(mctx, policy)(weights, key, root, step, SIMULATIONS).action_weights

    root = mctx.RootFnOutput(prior_logits=LOGITS, value=VALUES, embedding=ROOTS)
    arguments = jax.device_put((WEIGHTS, jax.random.key(0), root))
    return lambda: run(*arguments).block_until_ready()


def rate(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    for _ in range(CALLS):
        call()
    return CALLS * BATCH * SIMULATIONS / (time.perf_counter() - started)


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    print(
        f"{sum(each.size for each in WEIGHTS):,} weights, {BATCH} trees, {SIMULATIONS} simulations"
    )
    for root, policy in (("puct", "muzero_policy"), ("gumbel", "gumbel_muzero_policy")):
        sides = ours(root), theirs(policy)
        for side in sides:
            side()
        turns = [[rate(side) for side in sides] for _ in range(TURNS)]
        mine, peer = map(statistics.median, zip(*turns, strict=True))
        ratios = sorted(a / b for a, b in turns)
        print(
            f"{root}: {mine:,.0f} a second; mctx.{policy}: {peer:,.0f}; "
            f"{statistics.median(ratios):.1f} times ({ratios[0]:.1f} to {ratios[-1]:.1f})"
        )
