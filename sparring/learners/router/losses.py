"""REINFORCE with a shared baseline, on decisions that are drawn by importance sampling."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sparring.core.arrays import Array
from sparring.games.routing.fleet import before_moves
from sparring.games.routing.instances import frame_of, tour_lengths
from sparring.games.routing.records import Group
from sparring.learners.router.features import DecisionFeatures, empty_features, write_features
from sparring.learners.router.geometry import InstanceFeatures, instance_features
from sparring.learners.router.nets import RouterNet
from sparring.learners.router.settings import FitSettings
from sparring.learning.losses import clipped_surrogate
from sparring.learning.tensors import to_device


def advantages(lengths: Array, fit: FitSettings) -> Array:
    """[instances, rollouts], from tour lengths [instances, rollouts, agents]. Rows sum to 0."""
    costs = lengths.max(axis=2) + fit.mean_weight * lengths.mean(axis=2)
    mean = costs.mean(axis=1, keepdims=True)
    gains = (mean - costs) / (costs.std(axis=1, keepdims=True) + 0.01 * mean + 1e-9)
    gains[np.arange(len(gains)), gains.argmax(axis=1)] *= fit.best_weight
    return np.asarray(gains - gains.mean(axis=1, keepdims=True))


def draw_decisions(priorities: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """`count` columns of each row, in proportion to `priorities`, and weights that undo that: a
    weighted sum over the drawn ones has the expectation of the plain sum over all."""
    rows, columns = priorities.shape
    shares = priorities / priorities.sum(axis=1, keepdims=True)
    marks = np.arange(rows)[:, None] + (np.arange(count) + rng.random((rows, 1))) / count
    picks = np.searchsorted(shares.cumsum(), marks) - columns * np.arange(rows)[:, None]
    picks = picks.clip(0, columns - 1)
    return picks, 1 / (count * np.take_along_axis(shares, picks, axis=1))


def shared_tours(tours: Array) -> Array:
    """[instances, cities, cities]: whether two cities are in one tour of `tours`."""
    agents = np.zeros((len(tours), tours.max() + 1), np.int64)
    np.put_along_axis(agents, tours, np.cumsum(tours == 0, axis=1), axis=1)
    return np.asarray(agents[:, 1:, None] == agents[:, None, 1:])


class Targets(NamedTuple):
    """A group as the losses take it. Building it needs no torch, so it can be done ahead."""

    instance: InstanceFeatures
    decision: DecisionFeatures
    # These are [instances, decisions, ...].
    logit_mask: Array
    taken: Array
    old_log_probs: Array
    weights: Array
    advantages: Array
    outcomes: Array
    together: Array  # [instances, cities, cities]


def targets_of(group: Group, options: int, fit: FitSettings, rng: np.random.Generator) -> Targets:
    instances, (tours, old_probs) = group
    count, rollouts, moves = tours.shape
    lengths = tour_lengths(instances, tours)
    gains = advantages(lengths, fit)
    # A move that was all but certain has all but no gradient.
    priorities = (np.abs(gains[..., None]) + 0.1) * (1.02 - old_probs)
    picks, weights = draw_decisions(priorities.reshape(count, -1), fit.decisions, rng)

    frame = frame_of(instances)
    instance = instance_features(frame)
    fleet = before_moves(frame, tours, picks)
    decision = empty_features(fleet, options)
    write_features(instance, fleet, decision)

    def of_move(values: Array) -> Array:
        return np.take_along_axis(values.reshape(count, -1), picks, axis=1)

    def of_rollout(values: Array) -> Array:
        return np.take_along_axis(values, picks // moves, axis=1)

    # Stored tours may have a move that is not among this net's options.
    taken = decision.options == of_move(tours)[..., None]
    radii = np.linalg.norm(instances.points - instances.points[:, :1], axis=2).max(axis=1)
    columns = [
        np.where(decision.options < 0, -1e4, 0),
        taken,
        np.log(of_move(old_probs)),
        weights * taken.any(axis=2) / (count * rollouts),
        of_rollout(gains),
        of_rollout(3 * np.log(lengths.max(axis=2) / (2 * radii[:, None]))),
        shared_tours(tours[np.arange(count), gains.argmax(axis=1)]),
    ]
    return Targets(instance, decision, *(column.astype(np.float32) for column in columns))


def losses_of(
    net: RouterNet, targets: Targets, fit: FitSettings, teacher: RouterNet | None = None
) -> dict[str, Tensor]:
    """With a `teacher`, the policy's loss is its KL divergence from that one's."""
    instance, decision, *columns = targets
    encoded = net.encode(instance)
    logits, context = net.decode(encoded, decision)
    logit_mask, taken, old_log_probs, weight, gains, outcomes, together = (
        to_device(column, logits.device) for column in columns
    )
    log_probs = (logits + logit_mask).log_softmax(2)
    ratio = ((log_probs * taken).sum(2) - old_log_probs).clamp(max=1).exp()
    policy = -(weight * clipped_surrogate(ratio, gains, 1 / (1 + fit.clip), 1 + fit.clip)).sum()
    if teacher is not None:
        with torch.no_grad():
            taught = teacher.decode(teacher.encode(instance), decision)[0] + logit_mask
        divergences = functional.kl_div(log_probs, taught.softmax(2), reduction="none").sum(2)
        policy = (weight * divergences).sum()

    # One reward says little about how to share the cities out. These two targets say much more.
    same_tour = net.same_tour_logits(encoded)[:, 1:, 1:]
    kinship = functional.binary_cross_entropy_with_logits(same_tour, together)
    forecast = functional.smooth_l1_loss(net.forecast(context).ravel(), outcomes.ravel(), beta=0.2)
    return {
        "policy": policy,
        "entropy": fit.entropy * (weight * (log_probs.exp() * log_probs).sum(2)).sum(),
        "kinship": fit.kinship * kinship,
        "forecast": fit.forecast * forecast,
    }
