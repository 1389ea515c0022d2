"""The pieces of losses that several learners use, and the diagnostics of a policy gradient."""

import numpy as np
import torch
from torch import Tensor

from sparring.core.arrays import Array

# A net that is distilled has caught up with its teacher at this KL divergence, in nats.
CAUGHT_UP = 0.005
_ILLEGAL_LOGIT = np.float32(-1e9)
# Far past any clip, and short of overflow.
_MAX_LOG_RATIO = 20


def logit_mask(legal: Array) -> Array:
    """Added to logits, it leaves an illegal action no probability and no gradient."""
    return ~legal * _ILLEGAL_LOGIT


def clipped_surrogate(ratios: Tensor, advantages: Tensor, low: float, high: float) -> Tensor:
    """PPO's objective for each action (Schulman et al., 2017), which is to be maximised."""
    return torch.minimum(ratios * advantages, ratios.clamp(low, high) * advantages)


def clipped_loss(log_ratios: Tensor, advantages: Tensor, clip: float) -> Tensor:
    """`log_ratios` [n] are of each action's probability now, to that when it was taken."""
    return -clipped_surrogate(_ratios(log_ratios), advantages, 1 - clip, 1 + clip).mean()


def policy_gradient_loss(log_probs: Tensor, log_ratios: Tensor, advantages: Tensor) -> Tensor:
    """That of A2C and REINFORCE, with importance weights truncated at 1 for stale games."""
    weights = log_ratios.detach().clamp(max=0).exp_().mul_(advantages)
    return log_probs.dot(weights) / -len(log_probs)


def mixed_kl(log_probs: Tensor, others: Tensor, forward: float) -> Tensor:
    """[n]: KL(policy, other), with the share `forward` of KL(other, policy). The first has no
    gradient where the policy has no mass."""
    masses = torch.lerp(log_probs.exp(), -others.exp(), forward)
    return (masses * (log_probs - others)).sum(dim=1)


def approx_kl(log_ratios: Tensor) -> float:
    """An unbiased estimate of KL(old policy, new policy) whose terms are never negative."""
    return float((_ratios(log_ratios) - 1 - log_ratios).mean())


def clip_fraction(log_ratios: Tensor, clip: float) -> float:
    return float(((_ratios(log_ratios) - 1).abs() > clip).float().mean())


def explained_variance(values: Array, returns: Array) -> float | None:
    """1 for a perfect critic and 0 for a constant one. None if the returns do not vary."""
    variance = float(returns.var())
    return 1 - float((returns - values).var()) / variance if variance else None


def _ratios(log_ratios: Tensor) -> Tensor:
    return log_ratios.clamp(max=_MAX_LOG_RATIO).exp()
