"""Returns and advantages along the last axis, of NumPy arrays or torch tensors.

`next_values` are those of the observation that each step led to, before any reset. Nothing follows
a `terminated` step. After a `truncated` one, and the last, the next value stands for the rest.
"""

import sys
from typing import Any

import numpy as np

from sparring.core.arrays import Array
from sparring.core.compiled import compiled, inlined
from sparring.core.errors import InputError


def td0(rewards: Any, next_values: Any, terminated: Any, *, discount: float) -> Any:
    """One reward, then the next value."""
    return td_lambda(rewards, next_values, terminated, terminated, discount=discount, trace=0)


def td1(rewards: Any, next_values: Any, terminated: Any, truncated: Any, *, discount: float) -> Any:
    """All the rewards up to an episode's end."""
    return td_lambda(rewards, next_values, terminated, truncated, discount=discount, trace=1)


def td_lambda(
    rewards: Any,
    next_values: Any,
    terminated: Any,
    truncated: Any,
    *,
    discount: float,
    trace: float,
) -> Any:
    """The mix of n-step returns in which each weighs `trace` (lambda) times the one before."""
    numbers = {"rewards": rewards, "next_values": next_values}
    return _along_time(_lambda_returns, numbers, terminated, truncated, discount, trace)


def gae(
    rewards: Any,
    values: Any,
    next_values: Any,
    terminated: Any,
    truncated: Any,
    *,
    discount: float,
    trace: float,
) -> Any:
    """Generalised advantages, with `trace` as lambda. Plus `values`, they are critic targets."""
    numbers = {"rewards": rewards, "values": values, "next_values": next_values}
    return _along_time(_advantages, numbers, terminated, truncated, discount, trace)


def as_array(given: Any) -> Array:
    # Asking whether it is a tensor is slow, and a collector asks at every step.
    if type(given) is np.ndarray:
        return given
    return np.asarray(given.numpy(force=True) if _is_tensor(given) else given)


def _is_tensor(given: Any) -> bool:
    # Torch is slow to import, and whoever holds a tensor has imported it.
    return "torch" in sys.modules and isinstance(given, sys.modules["torch"].Tensor)


def require_share(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError(f"{name} must be from 0 to 1, not {value!r}.")


@inlined
def backed_up(
    reward: float, next_value: float, later: float, discount: float, lambda_: float
) -> float:
    """A step's lambda return, from that of the step after it."""
    return reward + discount * (1 - lambda_) * next_value + discount * lambda_ * later


def _along_time(
    kernel: Any,
    numbers: dict[str, Any],
    terminated: Any,
    truncated: Any,
    discount: float,
    lambda_: float,
) -> Any:
    require_share("discount", discount)
    require_share("trace", lambda_)
    named = numbers | {"terminated": terminated, "truncated": truncated}
    arrays = [as_array(each) for each in named.values()]
    shape = arrays[0].shape
    if not shape or any(each.shape != shape for each in arrays):
        shapes = ", ".join(f"{name} {each.shape}" for name, each in zip(named, arrays, strict=True))
        raise InputError(f"These must have one shape, with time as its last axis: {shapes}.")
    kind = np.float64 if arrays[0].dtype == np.float64 else np.float32
    kinds = [kind] * len(numbers) + [np.bool_] * 2
    found = np.empty(shape, kind)
    if found.size:
        flat = (
            np.ascontiguousarray(each, k).ravel() for each, k in zip(arrays, kinds, strict=True)
        )
        kernel(found.ravel(), shape[-1], *flat, float(discount), float(lambda_))
    if _is_tensor(numbers["rewards"]):
        return sys.modules["torch"].from_numpy(found).to(numbers["rewards"].device)
    return found


@compiled
def _lambda_returns(
    found: Array,
    steps: int,
    rewards: Array,
    next_values: Array,
    terminated: Array,
    truncated: Array,
    discount: float,
    lambda_: float,
) -> None:
    for first in range(0, len(found), steps):
        later, cut = 0.0, True
        for at in range(first + steps - 1, first - 1, -1):
            next_value = 0.0 if terminated[at] else next_values[at]
            if cut or terminated[at] or truncated[at] or lambda_ == 0:
                later = next_value
            later = backed_up(rewards[at], next_value, later, discount, lambda_)
            found[at], cut = later, False


@compiled
def _advantages(
    found: Array,
    steps: int,
    rewards: Array,
    values: Array,
    next_values: Array,
    terminated: Array,
    truncated: Array,
    discount: float,
    lambda_: float,
) -> None:
    for first in range(0, len(found), steps):
        later = 0.0
        for at in range(first + steps - 1, first - 1, -1):
            next_value = 0.0 if terminated[at] else next_values[at]
            if terminated[at] or truncated[at]:
                later = 0.0
            later = rewards[at] + discount * next_value - values[at] + discount * lambda_ * later
            found[at] = later
