"""Tree search, beside mctx with the same net and weights, and self-play beside its bare net."""

from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import linear

from sparring.bench.case import Case, Work
from sparring.core.learner import Weights
from sparring.core.records import count_steps
from sparring.learners.muzero.inference import Inference, has_bfloat16
from sparring.learners.muzero.planner import LearnedModel
from sparring.recipes.files import load_recipe
from sparring.search.mcts import Prediction, SearchSettings, search

_TREES, _SIMULATIONS, _ACTIONS, _STATE, _HIDDEN, _DISCOUNT = 256, 50, 7, 64, 128, -1.0
# Dynamics, to a state and a reward; then prediction, to a policy and a value.
_LAYERS = [(_STATE + _ACTIONS, _HIDDEN), (_HIDDEN, _STATE + 1)]
_LAYERS += [(_STATE, _HIDDEN), (_HIDDEN, _ACTIONS + 1)]

_rng = np.random.default_rng(0)
_WEIGHTS = [_rng.standard_normal((out, into), np.float32) / into**0.5 for into, out in _LAYERS]
_ROOTS = np.tanh(_rng.standard_normal((_TREES, _STATE), np.float32))
_LOGITS = _rng.standard_normal((_TREES, _ACTIONS), np.float32)
_VALUES = np.zeros(_TREES, np.float32)


class _Net:
    def __init__(self) -> None:
        self._weights = list(map(torch.tensor, _WEIGHTS))
        self._one_hot = torch.eye(_ACTIONS)

    def recurrent(self, hidden: Tensor, actions: Tensor) -> tuple[Tensor, Tensor]:
        inputs = torch.cat([hidden, self._one_hot.index_select(0, actions)], dim=1)
        self._next = linear(linear(inputs, self._weights[0]).relu_(), self._weights[1]).tanh_()
        after = self._next[:, :_STATE]
        return after, linear(linear(after, self._weights[2]).relu_(), self._weights[3])

    def read(self, outputs: Tensor) -> Prediction:
        found, rewards = outputs.numpy(), self._next.numpy()[:, _STATE].copy()
        values = np.tanh(found[:, _ACTIONS])
        return Prediction(found[:, :_ACTIONS].copy(), values, rewards, np.ones(_TREES, np.float32))


def ours(root: Any, stack: ExitStack) -> Work:
    net: Any = _Net()
    settings = SearchSettings(_SIMULATIONS, root, span=1e-6, rescale=True)

    @torch.inference_mode()
    def call() -> object:
        model = LearnedModel(net, torch.from_numpy(_ROOTS), _SIMULATIONS, _DISCOUNT)
        return search(model, _LOGITS, _VALUES, settings, _rng.gumbel(size=_LOGITS.shape))

    return Work(call, _TREES * _SIMULATIONS)


def by_mctx(policy: str, stack: ExitStack) -> Work:
    import jax
    import jax.numpy as jnp
    import mctx

    def step(weights: Any, key: Any, actions: Any, hidden: Any) -> Any:
        inputs = jnp.concatenate([hidden, jax.nn.one_hot(actions, _ACTIONS)], axis=1)
        after = jnp.tanh(jax.nn.relu(inputs @ weights[0].T) @ weights[1].T)
        outputs = jax.nn.relu(after[:, :_STATE] @ weights[2].T) @ weights[3].T
        found = mctx.RecurrentFnOutput(
            reward=after[:, _STATE],
            discount=jnp.full(_TREES, _DISCOUNT),
            prior_logits=outputs[:, :_ACTIONS],
            value=jnp.tanh(outputs[:, _ACTIONS]),
        )
        return found, after[:, :_STATE]

    def run(weights: Any, key: Any, root: Any) -> Any:
        return getattr(mctx, policy)(weights, key, root, step, _SIMULATIONS).action_weights

    root = mctx.RootFnOutput(prior_logits=_LOGITS, value=_VALUES, embedding=_ROOTS)
    jitted = jax.jit(run)
    arguments = jax.device_put((_WEIGHTS, jax.random.key(0), root))
    return Work(lambda: jitted(*arguments).block_until_ready(), _TREES * _SIMULATIONS)


def alphazero(stack: ExitStack) -> Work:
    """Its units are the positions that its searches value, whether or not the cache has them."""
    recipe = load_recipe("connect4-alphazero", ["learner.search.endgame=0"])
    algorithm, steps = recipe.make_algorithm(), recipe.self_play.steps_per_tick
    weights = Weights(0, algorithm.learner(0, "cpu").weights())
    collect = partial(algorithm.actor().collect, weights, steps, 0)
    positions = count_steps(collect().records) * (1 + algorithm.settings.search.simulations)
    return Work(collect, positions)


def bare_net(stack: ExitStack) -> Work:
    """At the batch with which that tick begins."""
    recipe = load_recipe("connect4-alphazero")
    algorithm: Any = recipe.make_algorithm()
    net = algorithm.policy(algorithm.learner(0, "cpu").export(), "cpu").planner.net
    inference = Inference(net, has_bfloat16(torch.device("cpu")))
    count = recipe.self_play.steps_per_tick // net.positions.typical_steps
    call = partial(inference.initial, torch.rand(count, *net.feature_shape))
    return Work(torch.inference_mode()(call), count)


CASES = {
    f"search/{root}": Case(partial(ours, root), "simulations", {"mctx": partial(by_mctx, policy)})
    for root, policy in (("puct", "muzero_policy"), ("gumbel", "gumbel_muzero_policy"))
}
CASES["search/alphazero"] = Case(alphazero, "evaluations", {"The bare net": bare_net})
